// One drawer per kind of view. A drawer takes an element and returns {show(view), destroy?()}.
import { address, make, onThemeChange, plotly, template } from "./page.js";
import { hostWidget } from "./widget-host.js";

const PLOT_CONFIG = { displayModeBar: false, displaylogo: false, showTips: false, scrollZoom: false };

function figure(element) {
  const plot = make("div");
  element.append(plot);
  let view = null;
  let drawnWidth = 0;

  async function draw() {
    const Plotly = await plotly();
    if (!view || !element.clientWidth) return; // hidden: drawn when it gets a width
    drawnWidth = element.clientWidth;
    const { data, layout } = structuredClone(view.figure);
    // On a touch screen a drag must scroll the page, not zoom the plot.
    const touch = matchMedia("(pointer: coarse)").matches ? { dragmode: false } : {};
    const frame = { template: template(), width: drawnWidth, height: view.height };
    await Plotly.react(plot, data, { ...layout, ...touch, ...frame }, PLOT_CONFIG);
  }

  const resizes = new ResizeObserver(() => drawnWidth !== element.clientWidth && draw());
  const stopWatchingTheme = onThemeChange(draw);
  return {
    async show(next) {
      view = next;
      plot.style.height = `${view.height}px`;
      plot.setAttribute("role", "img"); // not while it waits its turn, with nothing to describe
      plot.setAttribute("aria-label", `${view.title}. ${view.caption}`);
      await draw();
      resizes.observe(element);
    },
    destroy() {
      view = null;
      resizes.disconnect();
      stopWatchingTheme();
      plotly().then((Plotly) => Plotly.purge(plot));
    },
  };
}

async function saveSvg(view, name) {
  const { data, layout } = structuredClone(view.figure);
  const paper = { ...layout, template: template(false), paper_bgcolor: "#FFFFFF" };
  const size = { width: 720, height: Math.max(view.height, 400) };
  await (await plotly()).downloadImage({ data, layout: paper }, { format: "svg", filename: name, ...size });
}

function table(view) {
  const align = (index) => ({ class: view.numeric[index] ? "lp-number" : null });
  const swatch = (color) => color && make("span", { class: "lp-swatch", style: `background:${color}` });
  const head = make("tr", {}, view.columns.map((name, index) => make("th", { scope: "col", ...align(index) }, name)));
  const rows = view.rows.map((row, rowIndex) =>
    make("tr", {}, row.map((cell, index) => make("td", cell.length > 60 ? { class: "lp-prose" } : align(index), index ? null : swatch(view.row_colors[rowIndex]), cell))),
  );
  const grid = make("table", {}, make("thead", {}, head), make("tbody", {}, rows));
  return [
    rows.length > 0 && make("div", { class: "lp-table", tabindex: 0, role: "region", "aria-label": view.title }, grid),
    view.hidden_rows > 0 && make("p", { class: "lp-caption" }, `The CSV has ${view.hidden_rows} more rows.`),
  ];
}

const picture = ({ png, label }) =>
  make("figure", { class: "lp-picture" }, make("img", { src: `data:image/png;base64,${png}`, alt: label }), make("figcaption", {}, label));

const images = (view) => make("div", { class: "lp-pictures", style: `--columns:${view.columns}` }, view.pictures.map(picture));

function frames(view) {
  const last = view.pictures.length - 1;
  const stage = make("div", { class: "lp-stage" }, picture(view.pictures[last]));
  const oninput = (event) => stage.replaceChildren(picture(view.pictures[event.target.value]));
  return [stage, make("input", { type: "range", min: 0, max: last, value: last, "aria-label": `${view.title}: frame`, oninput })];
}

function text(view) {
  const tint = (span) => `background:color-mix(in srgb, ${span.color} ${Math.round(span.strength * 60)}%, transparent)`;
  const spans = view.spans.map((span) => make("span", { style: tint(span), title: span.tooltip || null }, span.text));
  return make("p", { class: "lp-text" }, spans);
}

const audio = (view) => make("audio", { controls: true, src: `data:audio/wav;base64,${view.wav}`, "aria-label": view.title });

/** A drawer for a view that is simply rebuilt when it changes. */
const rebuilt = (build) => (element) => ({
  show: (view) => element.replaceChildren(...[build(view)].flat().filter(Boolean)),
});

export const DRAWERS = {
  figure,
  widget: hostWidget,
  table: rebuilt(table),
  images: rebuilt(images),
  frames: rebuilt(frames),
  text: rebuilt(text),
  audio: rebuilt(audio),
};

function downloadButton(view, run) {
  if (!run) return null;
  const attributes = (format) => ({ class: "lp-button lp-small", "aria-label": `Download ${view.title} as ${format}` });
  if (view.kind === "table") {
    return make("a", { ...attributes("CSV"), href: address(`runs/${run.key}/tables/${view.id}.csv`), download: "" }, "CSV");
  }
  const onclick = () => saveSvg(view, `${run.name}-${view.id}`);
  return view.kind === "figure" ? make("button", { ...attributes("SVG"), onclick }, "SVG") : null;
}

function card(kind, setSettings) {
  const head = make("header");
  const body = make("div", { class: `lp-body lp-${kind}-view` });
  const caption = make("p", { class: "lp-caption" });
  const element = make("section", { class: "lp-card" }, head, body, caption);
  const drawer = DRAWERS[kind](body, setSettings);
  let drawn = null;
  return {
    element,
    label({ view, run, badge, wide }) {
      element.dataset.view = view.id;
      element.classList.toggle("lp-wide", wide);
      const title = make("h4", {}, view.title, badge && make("span", { class: "lp-badge" }, badge));
      head.replaceChildren(...[title, downloadButton(view, run)].filter(Boolean));
      caption.textContent = view.caption;
      if (kind === "figure") body.style.minHeight = `${view.height}px`;
    },
    async draw(view) {
      const json = JSON.stringify(view);
      if (json === drawn) return;
      drawn = json;
      try {
        await drawer.show(view);
      } catch (error) {
        caption.textContent = `This view cannot be drawn: ${error.message}`;
      }
      await new Promise((resolve) => setTimeout(resolve)); // let the page paint between plots
      element.dispatchEvent(new Event("lp-drawn", { bubbles: true }));
    },
    destroy() {
      drawer.destroy?.();
      element.remove();
    },
  };
}

/**
 * A grid of cards. `show` takes [{view, run?, badge?, wide}] and keeps the card of a view that it has
 * already, so that a camera or a scrubber survives an update.
 */
export function viewGrid(element, setSettings) {
  const cards = new Map();
  const keyOf = ({ view, badge }) => [badge === "Pinned", view.kind, view.widget, view.id].join(" ");
  return async function show(entries) {
    const keys = entries.map(keyOf);
    for (const [key, old] of cards) {
      if (keys.includes(key)) continue;
      old.destroy();
      cards.delete(key);
    }
    entries.forEach((entry, index) => {
      if (!cards.has(keys[index])) cards.set(keys[index], card(entry.view.kind, setSettings));
      const current = cards.get(keys[index]);
      if (element.children[index] !== current.element) element.insertBefore(current.element, element.children[index] ?? null);
      current.label(entry);
    });
    for (const [index, entry] of entries.entries()) await cards.get(keys[index]).draw(entry.view);
  };
}
