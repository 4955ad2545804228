// A stream of corrupted pictures: each method's running accuracy, and the pictures that it trusted.
import { createBatch } from "./shift-stream-batch.js";
import { createChart } from "./shift-stream-chart.js";

const PLAY_MS = 12_000; // for the whole stream
const WINDOW = 160; // pictures behind each point of a running accuracy

/** Accuracy around each column, never across a change of corruption. NaN where no picture has a label. */
function running(right, scored, perSegment) {
  const typical = scored.reduce((sum, count) => sum + count, 0) / scored.length || 1;
  const reach = Math.floor(WINDOW / typical / 2);
  return Array.from(right, (_, column) => {
    const start = column - (column % perSegment);
    const last = Math.min(column + reach, start + perSegment - 1, right.length - 1);
    let [hits, total] = [0, 0];
    for (let near = Math.max(column - reach, start); near <= last; near++) {
      hits += right[near];
      total += scored[near];
    }
    return hits / total;
  });
}

function unpacked(data, host) {
  const [scored, perSegment] = [host.unpack(data.scored), Math.max(1, Number(data.columns_per_segment))];
  const arms = data.arms.map((arm) => ({
    ...arm,
    color: /^#[0-9a-f]{6}$/i.test(arm.color) ? arm.color : "#8A919E",
    trusted: host.unpack(arm.trusted),
    misled: host.unpack(arm.misled),
    accuracy: running(host.unpack(arm.right), scored, perSegment),
  }));
  return { ...data, arms, perSegment, sizes: host.unpack(data.sizes), columns: perSegment * data.segments.length };
}

export default function mount(element, host) {
  const { make } = host;
  let run = null;
  let chosenArm = "sateen";
  let chosenColumn = null; // null follows the run as it goes on
  let playing = null;
  const chips = new Map();

  const methods = make("div", { class: "lp-controls shift-methods", role: "group", "aria-label": "Method" });
  const play = make("button", { class: "lp-button shift-play", type: "button", onclick: togglePlay }, "Play");
  const place = make("input", { type: "range", min: 0, step: 1, "aria-label": "Place in the stream" });
  const chart = createChart(host, (column) => {
    pause();
    moveTo(column);
  });
  const batch = createBatch(host);
  place.oninput = () => {
    pause();
    moveTo(Number(place.value));
  };
  element.append(
    make("div", { class: "shift" }, methods, chart.element, make("div", { class: "shift-transport" }, play, place), batch.element),
  );

  const lastColumn = () => run.sizes.length - 1;
  const column = () => Math.min(chosenColumn ?? Infinity, lastColumn());
  const arm = () => run.arms.find(({ id }) => id === chosenArm) ?? run.arms[0];

  function moveTo(target) {
    chosenColumn = Math.max(0, Math.min(target, lastColumn()));
    drawPlace();
  }

  function pause() {
    clearInterval(playing);
    playing = null;
    play.textContent = "Play";
  }

  function togglePlay() {
    if (playing) return pause();
    if (column() === lastColumn()) moveTo(0);
    play.textContent = "Pause";
    const pace = Math.min(PLAY_MS / run.columns, 800);
    playing = setInterval(() => (column() < lastColumn() ? moveTo(column() + 1) : pause()), pace);
  }

  function drawPlace() {
    const at = column();
    const segment = String(run.segments[Math.floor(at / run.perSegment)]);
    place.value = at;
    place.setAttribute("aria-valuetext", `${segment}, ${Math.round((100 * (at + 1)) / run.columns)}% of the stream`);
    for (const { id, accuracy } of run.arms) {
      chips.get(id).lastChild.textContent = Number.isNaN(accuracy[at]) ? "–" : `${Math.round(100 * accuracy[at])}%`;
    }
    chart.point(at);
    batch.show(run, arm(), at);
  }

  function draw() {
    for (const [id, chip] of chips) chip.setAttribute("aria-pressed", id === arm().id);
    chart.draw(run, arm());
    drawPlace();
  }

  function chip({ id, label, color }) {
    const swatch = make("span", { class: "shift-swatch" });
    swatch.style.background = color;
    const onclick = () => {
      chosenArm = id;
      draw();
    };
    return make("button", { class: "lp-button", type: "button", onclick }, swatch, String(label), make("output", {}));
  }

  return {
    update(data) {
      const before = run;
      run = unpacked(data, host);
      if (before && run.sizes.length < before.sizes.length) chosenColumn = null; // a new run has begun
      // Buttons that are replaced while a run fills in would lose clicks and focus.
      if (String([...chips.keys()]) !== String(run.arms.map(({ id }) => id))) {
        chips.clear();
        for (const each of run.arms) chips.set(each.id, chip(each));
        methods.replaceChildren(...chips.values());
      }
      place.max = run.columns - 1;
      draw();
    },
    destroy() {
      pause();
      chart.destroy();
    },
  };
}
