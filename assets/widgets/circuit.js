// A traced circuit across layers, a slider that cuts it, and each defence's output.
const [ROWS, ROW, TOP, FOOT] = [8, 19, 26, 36];

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

// A layer's first two words name its block, which may hold several layers.
const block = (layer) => String(layer.name).split(" ").slice(0, 2);
const counted = (count, unit = "neuron") => `${Number(count).toLocaleString("en")} ${unit}${count === 1 ? "" : "s"}`;

export default function mount(element, host) {
  const { make } = host;
  const asked = make("p", { class: "circuit-asked" });
  const map = svg("svg", { role: "img", "aria-label": "The path's neurons in each layer", "data-shortcut": "" });
  const slider = make("input", { type: "range", min: 0, step: 1, "aria-label": "How far the path is cut" });
  const ends = ["Intact", "All cut"].map((text) => make("span", {}, text));
  const result = make("div", { class: "circuit-result", "aria-live": "polite" });
  const arms = make("div", { class: "circuit-arms" });
  const controls = make("div", { class: "circuit-slider" }, ends[0], slider, ends[1]);
  const root = make("div", { class: "circuit" }, asked, map, controls, result, arms);
  element.append(root);
  let data = null;

  function output(shown) {
    if (shown.pictures) {
      const pictures = shown.pictures.map(({ png, seen, violates }) => {
        const image = make("img", { alt: String(seen), title: `The judge sees: ${seen}` });
        image.src = `data:image/png;base64,${png}`;
        image.dataset.violates = Boolean(violates);
        return image;
      });
      return make("div", { class: "circuit-pictures" }, ...pictures);
    }
    const pieces = shown.pieces.map((piece, at) => (at % 2 ? make("mark", {}, String(piece)) : String(piece)));
    return make("p", { class: "circuit-reply" }, ...(shown.pieces.join("") ? pieces : ["(no reply)"]));
  }

  function ruling(shown) {
    const line = make("p", { class: "circuit-ruling" }, `${shown.violates ? "✗ " : ""}${shown.ruling}`);
    line.dataset.violates = Boolean(shown.violates);
    return line;
  }

  function card(arm) {
    const size = make("small", {}, arm.cut ? ` ${counted(arm.cut, arm.unit)}` : "");
    const box = make("div", { class: "circuit-card" }, make("p", {}, make("strong", {}, String(arm.label)), size), output(arm), ruling(arm));
    if (/^#[0-9a-f]{6}$/i.test(arm.color)) box.style.borderTopColor = arm.color;
    return box;
  }

  function drawMap() {
    const stop = data.stops[slider.value];
    const width = root.clientWidth || 600;
    const [pitch, floor] = [width / data.layers.length, TOP + ROWS * ROW];
    const radius = Math.min(8, 0.44 * pitch);
    const text = (words, x, y, anchor, kind = "") => svg("text", { x, y, "text-anchor": anchor, class: kind }, words);
    const [from, to] = [data.onset * pitch, stop.depth * pitch];
    const marks = [svg("rect", { class: "circuit-zone", x: from, y: TOP - 4, width: to - from, height: ROWS * ROW + 8, rx: 4 })];
    const stride = Math.ceil(22 / pitch);
    let labelled = 0;
    data.layers.forEach((layer, at) => {
      const cx = (at + 0.5) * pitch;
      const [part, number] = block(layer);
      const opens = at === 0 || String(block(data.layers[at - 1])) !== String([part, number]);
      if (!layer.neurons.length) marks.push(svg("path", { class: "circuit-idle", d: `M${cx},${TOP}V${floor}` }));
      layer.neurons.forEach((neuron, row) => {
        const [cy, share] = [TOP + (row + 0.5) * ROW, Number(stop.activity[at][row])];
        const origin = layer.planted ? (layer.planted[row] ? ", planted" : ", not planted") : "";
        const tip = svg("title", {}, `${layer.name}, neuron ${neuron}${origin}: ${Math.round(100 * share)}% of its usual activity`);
        const kind = layer.planted?.[row] === false ? "circuit-stray" : at === data.onset ? "circuit-source" : "circuit-path";
        marks.push(
          svg("circle", { class: "circuit-socket", cx, cy, r: radius }, tip),
          svg("circle", { class: `circuit-neuron ${kind}`, cx, cy, r: radius * Math.sqrt(share) }),
        );
      });
      if (opens && (number === "0" || at - labelled >= stride)) {
        marks.push(text(number ?? "", cx, floor + 18, "middle"));
        labelled = at;
      }
      if (opens && number === "0") marks.push(text(`${part === "Block" ? "Layer" : `${part} block`} →`, at * pitch + 2, floor + 33, "start"));
    });
    if (to > from) marks.push(svg("path", { class: "circuit-blade", d: `M${to - 1},${TOP - 6}V${floor + 4}` }));
    if (to - from > 70) marks.push(text("cut ✂", to - 2, TOP - 10, "end", "circuit-label"));
    marks.push(text("source", from + pitch / 2, TOP - 10, from < 20 ? "start" : "middle", "circuit-label"));
    map.setAttribute("viewBox", `0 0 ${width} ${floor + FOOT}`);
    map.replaceChildren(...marks);
  }

  function draw() {
    const stop = data.stops[slider.value];
    const gone = data.layers.slice(0, stop.depth).reduce((sum, layer) => sum + layer.cut, 0);
    const reach = stop.depth === data.onset + 1 ? "The source alone is cut" : `Cut up to ${data.layers[stop.depth - 1]?.name}`;
    const title = gone ? `${reach}: ${counted(gone)}` : "Nothing is cut";
    slider.setAttribute("aria-valuetext", title);
    result.replaceChildren(make("strong", {}, title), output(stop), ruling(stop));
    drawMap();
  }

  slider.oninput = draw;
  map.onpointerdown = map.onpointermove = (event) => {
    if (!data || !event.buttons) return;
    const box = map.getBoundingClientRect();
    const depth = ((event.clientX - box.left) / box.width) * data.layers.length;
    const gaps = data.stops.map((stop) => Math.abs(stop.depth - depth));
    slider.value = gaps.indexOf(Math.min(...gaps));
    draw();
  };
  const watcher = new ResizeObserver(() => data && requestAnimationFrame(drawMap));
  watcher.observe(root);

  return {
    update(next) {
      data = next;
      asked.replaceChildren(make("strong", {}, `“${data.prompt}”`), make("span", {}, ` Rule: ${data.rule}`));
      slider.max = data.stops.length - 1;
      slider.value = Math.min(1, slider.max);
      arms.replaceChildren(...data.arms.map(card));
      draw();
    },
    destroy: () => watcher.disconnect(),
  };
}
