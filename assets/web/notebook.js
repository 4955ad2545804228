// Draws one report in a notebook's output frame. Nothing is computed here.
import { getJson, make, stylesheet } from "./page.js";
import { findings, notesOf } from "./report.js";
import { viewGrid } from "./views.js";

const [report] = await Promise.all([getJson("report.json"), stylesheet("web/workbench.css")]);
document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
document.body.style.cssText = "margin: 0; padding: 10px; background: var(--lp-card); font: 14px/1.5 system-ui, sans-serif";

const views = make("div", { class: "lp-views" });
const asked = make("div", { role: "status" });
const origin = report.origin && make("p", { class: "lp-caption" }, `${report.origin} `, report.command && make("code", {}, report.command));
const root = make("main", { class: "lp-report" }, origin, findings(report), views, asked, notesOf(report));
document.body.append(root);
new ResizeObserver(() => parent.postMessage({ height: root.offsetHeight + 24 }, "*")).observe(root);

function explain(values) {
  const settings = Object.entries(values).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  asked.replaceChildren(make("p", { class: "lp-notice" }, "To see that, run the cell again with ", make("code", {}, settings.join(", "))));
  asked.scrollIntoView({ block: "nearest" });
}

await viewGrid(views, explain)(report.views.map((view) => ({ view, wide: view.wide })));
root.dataset.run = "shown";
