// The browser's half of apps/gradio_ui. Each export drives one gr.HTML component.
import { followLink, leadToApi, onArrival, onSight, openApiPanel, ownAddress, travel, visible } from "./navigation.js";
import { address, jumpTo, make, plotly } from "./page.js";
import { mountReport } from "./report.js";
import { mountTours } from "./tour.js";
import { viewGrid } from "./views.js";

export { number } from "./number-input.js";

/** Call `show` with the component's value, now and whenever the server changes it. */
function follow({ props, watch }, show) {
  const update = () => show(JSON.parse(JSON.stringify(props.value || {})));
  watch("value", update);
  update();
}

/** `experiments` lists each tab's experiment ids. The value is where an opened run file leads. */
export function masthead(component, experiments) {
  const home = make("a", { href: "?", "data-tab": "overview" }, make("img", { src: address("web/icon.svg"), alt: "" }), "Livepaper");
  const skip = make("button", { class: "lp-button lp-skip", "data-jump": ".lp-overview, .lp-heading" }, "Skip the list of papers");
  const theme = make("button", { class: "lp-button lp-small", onclick: () => document.body.classList.toggle("dark") }, "Light / dark");
  component.element.replaceChildren(make("header", { class: "lp-masthead" }, skip, home, theme));
  document.addEventListener("click", (event) => {
    const target = event.target.closest("[data-tab], [data-jump]");
    if (!target || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const { tab, experiment, preset, jump } = target.dataset;
    if (jump) jumpTo([...document.querySelectorAll(jump)].find(visible));
    else travel(tab, experiment, preset && { preset });
  });
  follow(component, ({ tab, experiment }) => tab && travel(tab, experiment, {}));
  leadToApi();
  followLink(experiments, (link) => component.trigger("astray", { link }));
}

export function tours({ element }) {
  const arrival = ({ preset, tab, experiment }) => (preset ? { preset } : { link: { tab, experiment } });
  mountTours(element, (stop) => (stop ? travel(stop.tab, stop.experiment, arrival(stop)) : travel("overview")));
}

export function overview({ element }) {
  ownAddress(element, () => "");
  setTimeout(plotly, 1000); // ready before the first tab is opened
}

export function apiPage({ element }) {
  element.replaceChildren(make("a", { href: "./" }, "Back to the papers"));
  openApiPanel();
}

const [FORM_WAITS_MS, ASK_AGAIN_MS] = [1000, 10_000];
const forms = new Map();

/** A form, and its experiment's events, come from the server when its report is first seen. */
function formOf(tab, experiment) {
  const key = `${tab} ${experiment}`;
  if (!forms.has(key)) {
    const form = { isThere: false };
    form.arrival = new Promise((resolve) => (form.arrived = resolve)).then(() => (form.isThere = true));
    forms.set(key, form);
  }
  return forms.get(key);
}

export function form({ element }, { tab, experiment, summary }) {
  element.replaceChildren(make("p", { class: "lp-caption" }, summary));
  formOf(tab, experiment).arrived();
}

export function report(component, { tab, experiment, tellsOfSight }) {
  const root = make("div", { class: "lp-report" });
  component.element.replaceChildren(root);
  const form = formOf(tab, experiment);
  const send = (...event) => form.arrival.then(() => component.trigger(...event));
  const ask = () => {
    if (form.isThere || !visible(root)) return;
    component.trigger("ask");
    setTimeout(ask, ASK_AGAIN_MS);
  };
  // The first view goes ahead of the form, whose building would hold it up.
  const firstView = new Promise((resolve) => {
    root.addEventListener("lp-drawn", resolve, { once: true });
    setTimeout(resolve, FORM_WAITS_MS);
  });
  onSight(root, () => {
    firstView.then(ask);
    if (tellsOfSight) send("seen");
  });
  const show = mountReport(root, {
    togglePin: () => send("pin"),
    setSettings: (settings, andRun) => send(andRun ? "rerun" : "adjust", { settings }),
  });
  let last = {};
  const updateAddress = ownAddress(root, () => last.query);
  follow(component, (state) => {
    if (state.time < last.time) return;
    const begins = state.progress && !last.progress;
    last = state;
    const [findings, ...views] = (state.partial || []).map((text) => JSON.parse(text));
    show({ ...state, partial: findings && { ...findings, views } });
    updateAddress();
    // On a phone the form is below the result.
    if (begins && root.getBoundingClientRect().bottom < 200) root.scrollIntoView({ behavior: "smooth" });
  });
  onArrival(tab, experiment, (how) => send("arrive", { preset: null, link: null, ...how }));
}

export function preview(component) {
  const [problem, views] = [make("div"), make("div", { class: "lp-views" })];
  component.element.replaceChildren(make("div", { class: "lp-report lp-preview" }, problem, views));
  const show = viewGrid(views);
  follow(component, ({ view, error }) => {
    problem.replaceChildren(...(error ? [make("p", { class: "lp-notice lp-error", role: "alert" }, error)] : []));
    show(view ? [{ view, wide: true }] : []);
  });
}
