// The static site of `livepaper export`. It follows the workbench's links, as far as a stored run has their settings.
import { address, jumpTo, make } from "./page.js";
import { mountReport } from "./report.js";
import { mountTours } from "./tour.js";

const main = document.querySelector("main");
const CANNOT = "Nothing is computed on this site.";

const link = () => new URLSearchParams(location.search);
const markCurrent = (anchor) => anchor?.setAttribute("aria-current", "page");
const settingsIn = (query) =>
  JSON.stringify([...new URLSearchParams(query)].filter(([name]) => !["tab", "experiment", "__theme"].includes(name)).sort());

async function typeset(element) {
  const { default: katex } = await import(address("katex/katex.js"));
  for (const maths of element.querySelectorAll("[data-maths]")) {
    katex.render(maths.textContent, maths, { displayMode: maths.dataset.maths === "display", throwOnError: false });
  }
}

/** A widget has asked for a new run. Give the command that would make it. */
function explain(run, values) {
  const quoted = (text) => (/^[\w.,+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
  const flags = Object.entries(values).map(([name, value]) => `--${name.replaceAll("_", "-")}=${quoted(String(value))}`);
  const toast = document.querySelector(".lp-toast");
  const close = make("button", { class: "lp-button lp-small", onclick: () => toast.replaceChildren() }, "Close");
  const command = make("code", {}, [run.command, ...flags].join(" "));
  toast.replaceChildren(make("p", {}, `${CANNOT} With Livepaper on your own machine, this runs it: `, command), close);
}

function settingsList(settings) {
  const row = ({ title, value, help, changed }) =>
    make("div", { class: changed && "lp-changed" }, make("dt", {}, title), make("dd", {}, value), make("dd", { class: "lp-caption" }, help));
  return make("dl", { class: "lp-settings" }, settings.map(row));
}

/** In place of the workbench's form: the experiment's stored runs, and the shown one's settings. */
function sidebar(summary, runs, shown) {
  const choice = (run) => make("button", { class: "lp-button", "data-preset": run.name, "aria-pressed": run === shown }, run.title);
  const folded = shown.settings.filter((setting) => setting.folded);
  return [
    make("p", { class: "lp-caption" }, summary),
    runs.length > 1 && make("div", { class: "lp-choices", role: "group", "aria-label": "Stored runs" }, runs.map(choice)),
    make("h2", {}, "Settings of this run"),
    make("p", { class: "lp-caption" }, "To change them or use your own data, run Livepaper on your own machine."),
    settingsList(shown.settings.filter((setting) => !setting.folded)),
    folded.length > 0 && make("details", {}, make("summary", {}, "More settings"), settingsList(folded)),
  ].filter(Boolean);
}

/** Another experiment is another page load. Runs of one experiment share the page, so that a pin lasts. */
function showPaper(all) {
  const anchors = [...main.querySelectorAll("#experiments a")];
  const named = anchors.find((anchor) => anchor.dataset.id === (link().get("experiment") || anchors[0].dataset.id));
  const current = named ?? anchors[0];
  const runs = all.filter((run) => run.experiment === current.dataset.id);
  const form = main.querySelector(".lp-form");
  const report = main.querySelector(".lp-report");
  let [shown, pinned, notice] = [null, null, null];
  markCurrent(current);
  report.classList.toggle("lp-alone", runs.length === 1);

  const draw = () => show({ run: shown.key, pinned, notice });
  const show = mountReport(report, {
    togglePin() {
      pinned = pinned ? null : shown.key;
      draw();
    },
    setSettings: (values) => explain(shown, values),
    pinnedHint: "Pinned: now choose another",
  });

  function followLink() {
    const match = named && runs.find((run) => settingsIn(run.query) === settingsIn(location.search));
    shown = match ?? runs[0];
    const preset = shown.look_for && `${shown.title}. ${shown.look_for}`;
    const text = match ? preset : `No stored run has this link's settings, so these are the defaults. ${CANNOT}`;
    notice = text ? { kind: "info", text } : null;
    form.replaceChildren(...sidebar(current.title, runs, shown));
    draw();
  }

  main.addEventListener("click", (event) => {
    const preset = event.target.closest("[data-preset]")?.dataset.preset;
    const run = all.find((other) => other.name === preset);
    if (!run || run === shown) return;
    if (!runs.includes(run)) return location.assign(`?${run.query}`);
    const chosenInForm = form.contains(event.target);
    history.pushState(null, "", `?${run.query}`);
    followLink();
    if (chosenInForm) form.querySelector("[aria-pressed=true]").focus({ preventScroll: true });
    if (report.getBoundingClientRect().bottom < innerHeight) report.scrollIntoView({ behavior: "smooth" });
  });
  addEventListener("popstate", followLink);
  followLink();
  typeset(main);
}

document.addEventListener("click", (event) => {
  const jump = event.target.closest("[data-jump]")?.dataset.jump;
  if (jump) jumpTo(main.querySelector(jump));
});
mountTours(document.getElementById("tours"), (stop) => location[link().has("tour") ? "replace" : "assign"](`?${stop?.query ?? ""}`));

const tab = link().get("tab");
const paper = tab && document.getElementById(`paper-${tab}`);
main.replaceChildren((paper || document.getElementById("overview")).content.cloneNode(true));
markCurrent([...document.querySelectorAll("#papers a")].find((anchor) => anchor.search === (paper ? `?tab=${tab}` : "")));
if (paper) {
  document.title = `${main.querySelector("h1").textContent} · Livepaper`;
  showPaper(JSON.parse(paper.dataset.runs));
} else if (tab) {
  main.prepend(make("p", { class: "lp-notice lp-error", role: "alert" }, `This site has no tab called ${tab}. These are the ones that it has.`));
}
