// Draws one report in a notebook's output frame. Nothing is computed here.
import { getJson, make, stylesheet } from "./page.js";
import { findings, notesOf } from "./report.js";
import { viewGrid } from "./views.js";

const [report] = await Promise.all([getJson("report.json"), stylesheet("web/workbench.css")]);
document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
addEventListener("message", ({ source, data }) => source === parent && typeof data?.dark === "boolean" && document.body.classList.toggle("dark", data.dark));
document.body.style.cssText = "margin: 0; padding: 10px; background: var(--lp-card); font: 14px/1.5 system-ui, sans-serif";

const views = make("div", { class: "lp-views" });
const asked = make("div", { role: "status" });
let usedCard = null;
const origin = report.origin && make("p", { class: "lp-caption" }, `${report.origin} `, report.command && make("code", {}, report.command));
const root = make("main", { class: "lp-report" }, origin, findings(report), views, asked, notesOf(report));
document.body.append(root);
const askForHeight = () => parent.postMessage({ height: root.offsetHeight + 24 }, "*");
new ResizeObserver(askForHeight).observe(root);
askForHeight();

// The answer stands in the card that was used: the frame may be several screens tall.
for (const type of ["pointerdown", "keydown"]) {
  views.addEventListener(type, ({ target }) => (usedCard = target.closest(".lp-card")), true);
}

function inPython(value) {
  if (Array.isArray(value)) return `[${value.map(inPython).join(", ")}]`;
  if (typeof value === "boolean") return value ? "True" : "False";
  return value == null ? "None" : JSON.stringify(value);
}

function explain(values) {
  const settings = Object.entries(values).map(([name, value]) => `${name}=${inPython(value)}`);
  if (usedCard && asked.parentNode !== usedCard) usedCard.append(asked);
  asked.replaceChildren(make("p", { class: "lp-notice" }, "To see that, call notebook.run with ", make("code", {}, settings.join(", "))));
}

await viewGrid(views, explain)(report.views.map((view) => ({ view, wide: view.wide })));
askForHeight(); // a frame that is out of sight hears of no resize
root.dataset.run = "shown";
