// Moves between Gradio's tabs, and keeps the address bar in step.

const link = Object.fromEntries(new URLSearchParams(location.search));

export const visible = (element) => element.offsetParent !== null;

/** Call `listener` each time that the tab which holds `element` is opened. */
export function onSight(element, listener) {
  let wasVisible = false;
  new ResizeObserver(() => {
    if (visible(element) && !wasVisible) listener();
    wasVisible = visible(element);
  }).observe(element);
}

/** Gradio mounts a tab's content when it is first opened, so a part of the page may be yet to come. */
function whenThere(find) {
  return new Promise((resolve) => {
    const look = () => {
      const found = find();
      if (!found) return;
      observer.disconnect();
      resolve(found);
    };
    const observer = new MutationObserver(look);
    observer.observe(document.body, { childList: true, subtree: true });
    look();
  });
}

const receivers = new Map();
const waiting = new Map();

/** Register what an experiment does when the visitor arrives by a link, a preset or a run file. */
export function onArrival(tab, experiment, receive) {
  const key = `${tab} ${experiment}`;
  receivers.set(key, receive);
  if (waiting.has(key)) receive(waiting.get(key));
  waiting.delete(key);
}

/** Open a tab and, if given, one of its experiments, which is then told `how` the visitor came. */
export async function travel(tab, experiment, how) {
  const open = async (scope, id) => (await whenThere(() => document.querySelector(`${scope} [role=tab][data-tab-id="${id}"]`))).click();
  const leavesOverview = document.activeElement?.closest(".lp-overview");
  await open("#papers", tab);
  const opened = document.querySelector(`#papers [role=tab][data-tab-id="${tab}"]`);
  opened.scrollIntoView({ block: "nearest", inline: "center" }); // on a phone, the row of tabs scrolls
  scrollTo(0, 0);
  // A link on the overview has gone out of sight, and the keyboard's focus with it.
  if (leavesOverview) opened.focus();
  if (experiment) await open(`#paper-${tab}`, experiment);
  if (!how) return;
  const key = `${tab} ${experiment}`;
  if (receivers.has(key)) receivers.get(key)(how);
  else waiting.set(key, how);
}

const [API_PAGE, API_BUTTON] = ["clients", "footer .show-api"];

export const openApiPanel = async () => (await whenThere(() => document.querySelector(API_BUTTON))).click();

/** Gradio's panel for the API is on the page that holds the routes. */
export function leadToApi() {
  if (link.view === "api") location.replace(API_PAGE);
  const divert = (event) => {
    if (!event.target.closest(API_BUTTON)) return;
    event.stopPropagation();
    location.assign(API_PAGE);
  };
  document.addEventListener("click", divert, { capture: true });
}

/** Go where the page's first address leads. Only settings need the server. */
export function followLink(experiments, onUnknown) {
  if (!link.tab) return;
  const known = Object.hasOwn(experiments, link.tab) ? experiments[link.tab] : [];
  const experiment = link.experiment || known[0];
  if (!known.includes(experiment)) return onUnknown(link);
  const hasSettings = Object.keys(link).some((name) => !["tab", "experiment", "__theme"].includes(name));
  travel(link.tab, experiment, hasSettings && { link });
}

/** Keep the address bar at `query()` while `element` is in sight. Returns a function that updates it. */
export function ownAddress(element, query) {
  const update = () => {
    if (!visible(element)) return;
    const parameters = new URLSearchParams(query());
    if (link.__theme) parameters.set("__theme", link.__theme);
    const search = parameters.size ? `?${parameters}` : "";
    if (search !== location.search) history.replaceState(null, "", search || location.pathname);
  };
  new ResizeObserver(update).observe(element);
  return update;
}
