// The running accuracies, and under them what one method trusted in each stretch of the stream.
const [LEFT, RIGHT, TOP, PLOT, GAP, STRIP] = [38, 6, 22, 170, 26, 44];
const HEIGHT = TOP + PLOT + GAP + STRIP + 2;

function shape(tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text !== undefined) node.textContent = text;
  return node;
}

export function createChart({ make }, onPoint) {
  const svg = shape("svg", { height: HEIGHT, role: "img", "aria-label": "Running accuracy of each method", "data-shortcut": "" });
  const key = (kind, text) => make("span", {}, make("i", { class: `shift-key shift-${kind}` }), text);
  const keys = [key("right", "trusted"), key("wrong", "trusted, but wrong"), key("dropped", "dropped")];
  const element = make("div", { class: "shift-chart" }, svg, make("div", { class: "shift-keys" }, keys));
  const cursor = shape("line", { class: "shift-cursor", y1: TOP, y2: HEIGHT });
  const dot = shape("circle", { class: "shift-dot", r: 5 });
  let [run, chosen, at, width] = [null, null, 0, 0];

  const x = (column) => LEFT + ((width - LEFT - RIGHT) * column) / run.columns;
  const y = (share) => TOP + PLOT * (1 - share);

  function background() {
    const room = x(run.perSegment) - x(0);
    const bands = run.segments.flatMap((name, index) => {
      const left = x(index * run.perSegment);
      const label = room < 6 * String(name).length ? String(name).slice(0, Math.floor(room / 7)) : name;
      return [
        shape("rect", { class: index % 2 ? "shift-plain" : "shift-band", x: left, y: 0, width: room, height: TOP + PLOT }),
        shape("text", { class: "shift-segment", x: left + room / 2, y: 14 }, label),
      ];
    });
    const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
      shape("line", { class: "shift-grid", x1: LEFT, x2: x(run.columns), y1: y(share), y2: y(share) }),
      shape("text", { class: "shift-tick", x: LEFT - 5, y: y(share) + 4 }, `${100 * share}%`),
    ]);
    return [...bands, ...grid];
  }

  function curve(arm) {
    let d = "";
    arm.accuracy.forEach((share, column) => {
      if (Number.isNaN(share)) return;
      const point = `${x(column + 0.5).toFixed(1)} ${y(share).toFixed(1)}`;
      d += !d || (run.resets && column % run.perSegment === 0) ? `M${point}h0.1` : `L${point}`;
    });
    return shape("path", { class: arm === chosen ? "shift-curve shift-chosen" : "shift-curve", stroke: arm.color, d });
  }

  function strip() {
    const top = TOP + PLOT + GAP;
    const area = (kind, counts) => {
      const steps = Array.from(counts, (count, i) => `V${top + STRIP * (1 - count / run.sizes[i])}H${x(i + 1)}`);
      return shape("path", { class: `shift-${kind}`, d: `M${LEFT} ${top + STRIP}${steps.join("")}V${top + STRIP}Z` });
    };
    const title = chosen.learns ? `What ${chosen.label} trusted` : `${chosen.label} takes no gradient step`;
    return [
      shape("text", { class: "shift-strip-title", x: LEFT, y: top - 6 }, title),
      area("dropped", run.sizes),
      area("right", chosen.trusted),
      area("wrong", chosen.misled),
    ];
  }

  function redraw() {
    width = element.clientWidth;
    if (!run || !width) return;
    const curves = [...run.arms.filter((arm) => arm !== chosen).reverse(), chosen].map(curve);
    svg.replaceChildren(...background(), ...curves, ...strip(), cursor, dot);
    point(at);
  }

  function point(column) {
    at = column;
    if (!width) return;
    for (const name of ["x1", "x2"]) cursor.setAttribute(name, x(at + 0.5));
    const share = chosen.accuracy[at];
    dot.setAttribute("cx", x(at + 0.5));
    dot.setAttribute("cy", Number.isFinite(share) ? y(share) : -10);
    dot.setAttribute("fill", chosen.color);
  }

  function follow(event) {
    const offset = event.clientX - svg.getBoundingClientRect().left - LEFT;
    onPoint(Math.floor((offset / (width - LEFT - RIGHT)) * run.columns));
  }

  svg.onpointerdown = (event) => {
    svg.setPointerCapture(event.pointerId);
    follow(event);
  };
  svg.onpointermove = (event) => svg.hasPointerCapture(event.pointerId) && follow(event);
  const resizing = new ResizeObserver(redraw);
  resizing.observe(element);

  return {
    element,
    point,
    draw(nextRun, arm) {
      [run, chosen] = [nextRun, arm];
      redraw();
    },
    destroy: () => resizing.disconnect(),
  };
}
