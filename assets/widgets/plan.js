// One batch of source and target outputs, and the transport plan between them at each price of reweighting ρ₁.
const RADIUS = 150; // of the classes' circle, in the picture's units
const MOST_CLASSES = 12; // that get a bar; up to twice as many get a name on the circle
const MOST_PARTNERS = 3;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const percent = (share) => `${Math.round(100 * share)}%`;

export default function mount(element, host) {
  const { make } = host;
  const slider = make("input", { type: "range", min: 0, step: 1, "aria-label": "Price of reweighting" });
  const price = make("output", {});
  const [names, edgeLayer, pointLayer] = [shape("g", {}), shape("g", {}), shape("g", {})];
  const picture = shape(
    "svg",
    { viewBox: "-200 -195 400 390", role: "img", tabindex: 0, "aria-label": "The transport plan. The arrow keys choose a point." },
    shape("circle", { class: "plan-ring", r: 0.92 * RADIUS }),
    edgeLayer,
    pointLayer,
    names,
  );
  const box = (name, ...children) => make("div", { class: name }, ...children);
  const [key, readings, head, bars, detail] = ["key", "readings", "head", "bars", "detail"].map((name) => box(`plan-${name}`));
  const stages = box("lp-controls");
  const use = make("button", { class: "lp-button plan-use", type: "button" });
  const root = box(
    "plan",
    box("plan-slider", make("span", {}, "Nearest neighbour"), price, make("span", {}, "Balanced"), slider),
    box("plan-body", box("plan-left", picture, key), box("plan-side", readings, box("", head, bars), detail)),
    box("lp-controls", stages, use),
  );
  element.append(root);

  let run = null;
  let stageIndex = 0;
  let points = []; // the source's, then the target's
  let places = [];
  let edges = [];
  let focus = null;

  const stage = () => run.stages[stageIndex];
  const sources = () => run.source_labels.length;
  const labelOf = (point) => (point < sources() ? run.source_labels[point] : stage().target_labels[point - sources()]);
  const className = (label) => String(run.classes[label] ?? "new class");
  // The two ends cannot be trained with, so they stand for their neighbours.
  const trainable = () => Number(run.penalties[Math.min(Math.max(Number(slider.value), 1), run.penalties.length - 2)]);

  function reading(name, text) {
    const values = stage().plans.map((plan) => Number(plan[name]));
    const top = Math.max(...values, 0.05);
    const at = (index) => [4 + (92 * index) / (values.length - 1), 30 - (26 * values[index]) / top];
    const [cx, cy] = at(Number(slider.value));
    const line = shape("polyline", { points: values.map((_, index) => at(index)).join(" ") });
    return box(
      `plan-reading plan-${name}-reading`,
      make("strong", {}, percent(values[slider.value])),
      make("span", {}, text),
      shape("svg", { viewBox: "0 0 100 34", "aria-hidden": true }, line, shape("circle", { cx, cy, r: 3 })),
    );
  }

  function drawBars(weights) {
    const targets = stage().target_labels;
    const rows = run.classes.map((_, label) => ({
      label,
      weight: weights.reduce((sum, weight, i) => sum + (run.source_labels[i] === label ? weight : 0), 0),
      share: targets.filter((other) => other === label).length / targets.length,
    }));
    const shown = [...rows].sort((a, b) => b.share - a.share).slice(0, MOST_CLASSES);
    const top = Math.min(1, 1.5 * Math.max(...shown.map((row) => row.share), 1 / rows.length));
    head.textContent = `Source weight by class. Ticks: the target's ${run.labelled ? "true" : "predicted"} shares.`;
    bars.replaceChildren(
      ...rows
        .filter((row) => shown.includes(row))
        .flatMap(({ label, weight, share }) => {
          const [fill, tick] = [make("span", { class: "plan-fill" }), make("span", { class: "plan-tick" })];
          fill.style.width = `${Math.min(100, (100 * weight) / top)}%`;
          tick.style.left = `${(100 * share) / top}%`;
          const title = `${percent(weight)} of the weight, ${percent(share)} of the target`;
          return [make("span", { class: "plan-name" }, className(label)), make("span", { class: "plan-track", title }, fill, tick)];
        }),
    );
  }

  function card(point, text, wrong) {
    const title = `${point < sources() ? "Source" : "Target"} ${className(labelOf(point))}`;
    const lines = [title, text].map((line) => make("span", { class: "plan-name" }, line));
    const node = box(`plan-card${wrong ? " plan-wrong" : ""}`, ...lines);
    if (run.pixels) {
      const [, height, width] = run.pictures.shape;
      const canvas = make("canvas", { width, height });
      const image = new ImageData(width, height);
      run.pixels.subarray(point * width * height, (point + 1) * width * height).forEach((grey, index) => {
        image.data.set([grey, grey, grey, 255], 4 * index);
      });
      canvas.getContext("2d").putImageData(image, 0, 0);
      node.prepend(canvas);
    }
    return node;
  }

  function drawFocus() {
    const own = edges.filter((edge) => edge.ends.includes(focus)).sort((a, b) => b.mass - a.mass);
    const partner = (edge) => edge.ends.find((end) => end !== focus);
    picture.classList.toggle("plan-focused", focus !== null);
    for (const edge of edges) edge.line.classList.toggle("plan-lit", own.includes(edge));
    points.forEach((node, point) => node.classList.toggle("plan-lit", point === focus || own.some((edge) => partner(edge) === point)));
    if (focus === null) return detail.replaceChildren("Point at a dot or a square, or use the arrow keys, to see what it is matched with.");
    const partners = own.slice(0, MOST_PARTNERS).map((edge) => card(partner(edge), percent(edge.mass), edge.wrong));
    const read = `read as ${className(stage().predicted[focus])}`;
    detail.replaceChildren(card(focus, read, false), ...(own.length ? ["↔", ...partners] : ["has almost no weight."]));
  }

  function drawPlan() {
    const plan = stage().plans[slider.value];
    const [triples, weights] = [host.unpack(plan.edges), host.unpack(plan.weights)];
    edges = Array.from({ length: triples.length / 3 }, (_, index) => {
      const ends = [triples[3 * index], sources() + triples[3 * index + 1]];
      const [mass, wrong] = [triples[3 * index + 2] / 100, labelOf(ends[0]) !== labelOf(ends[1])];
      const [[x1, y1], [x2, y2]] = ends.map((end) => places[end]);
      const style = { "stroke-width": 0.5 + 1.3 * mass, "stroke-opacity": (wrong ? 0.3 : 0.15) + 0.6 * mass };
      return { ends, mass, wrong, line: shape("line", { class: `plan-edge${wrong ? " plan-wrong" : ""}`, x1, y1, x2, y2, ...style }) };
    }).sort((a, b) => a.wrong - b.wrong);
    edgeLayer.replaceChildren(...edges.map((edge) => edge.line));
    weights.forEach((weight, i) => points[i].firstChild.setAttribute("r", Math.max(1, 3.8 * Math.sqrt(weight * sources()))));

    const joined = run.labelled ? "joins different classes" : "goes against the model's prediction";
    readings.replaceChildren(reading("wrong", `of the mass ${joined}`), reading("effective", "of the source counts, in effect"));
    drawBars(weights);
    drawFocus();
    price.textContent = `ρ₁ = ${run.penalties[slider.value] ?? "∞"}`;
    slider.setAttribute("aria-valuetext", price.textContent);
    use.textContent = `Train with ρ₁ = ${trainable()}`;
  }

  function drawStage() {
    const flat = host.unpack(stage().places);
    places = points.map((_, point) => [RADIUS * flat[2 * point], -RADIUS * flat[2 * point + 1]]);
    points.forEach((node, point) => (node.style.transform = `translate(${places[point][0]}px, ${places[point][1]}px)`));
    [...stages.children].forEach((button, index) => button.setAttribute("aria-pressed", index === stageIndex));
    drawPlan();
  }

  function drawBatch() {
    const count = sources() + stage().target_labels.length;
    if (count !== points.length || pointLayer.querySelectorAll("circle").length !== sources()) {
      const mark = (point) =>
        point < sources()
          ? shape("circle", { class: "plan-source" })
          : shape("rect", { class: "plan-target", x: -2.8, y: -2.8, width: 5.6, height: 5.6 });
      points = Array.from({ length: count }, (_, point) => shape("g", { class: "plan-point" }, mark(point)));
      pointLayer.replaceChildren(...points);
      focus = null;
    }
    const named = run.classes.length <= 2 * MOST_CLASSES ? run.classes : [];
    names.replaceChildren(
      ...named.map((_, label) => {
        const [angle, name] = [(2 * Math.PI * label) / named.length, className(label)];
        const text = name.length > 12 ? `${name.slice(0, 11)}…` : name;
        const room = 198 - 3.6 * text.length;
        const x = Math.max(-room, Math.min(room, 1.22 * RADIUS * Math.sin(angle)));
        return shape("text", { class: "plan-class", x, y: -1.22 * RADIUS * Math.cos(angle) }, text);
      }),
    );
    const entry = (kind, text) => make("span", {}, make("i", { class: `plan-key-${kind}` }), text);
    key.replaceChildren(
      entry("source", "Source, sized by weight"),
      entry("target", "Target"),
      entry("wrong", run.labelled ? "Wrong class" : "Not the predicted class"),
    );
    stages.replaceChildren(
      ...run.stages.map(({ title }, index) => {
        const button = make("button", { class: "lp-button", type: "button" }, String(title));
        button.onclick = () => {
          stageIndex = index;
          edgeLayer.classList.add("plan-arriving");
          drawStage();
        };
        return button;
      }),
    );
  }

  function setFocus(point) {
    if (point === focus) return;
    focus = point;
    drawFocus();
  }

  picture.onpointermove = picture.onpointerdown = (event) => {
    if (!run) return;
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    const apart = places.map((place) => Math.hypot(place[0] - x, place[1] - y));
    const least = Math.min(...apart);
    setFocus(least < 14 ? apart.indexOf(least) : null);
  };
  picture.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: 10, ArrowUp: -10 }[event.key];
    if (!step || !run) return;
    event.preventDefault();
    setFocus(focus === null ? 0 : (focus + step + 10 * points.length) % points.length);
  };
  picture.onpointerleave = (event) => event.pointerType === "mouse" && setFocus(null);
  edgeLayer.onanimationend = () => edgeLayer.classList.remove("plan-arriving");
  slider.oninput = drawPlan;
  use.onclick = () => host.run({ source_penalty: trainable() });
  const retheme = () => root.classList.toggle("plan-dark", host.dark());
  retheme();

  return {
    retheme,
    update(data) {
      // Leave the slider where the visitor put it until ρ₁ itself changes.
      slider.max = data.penalties.length - 1;
      if (run?.penalty !== data.penalty) slider.value = data.penalties.indexOf(data.penalty);
      run = { ...data, pixels: data.pictures && host.unpack(data.pictures) };
      stageIndex = Math.min(stageIndex, run.stages.length - 1);
      drawBatch();
      drawStage();
    },
  };
}
