// Three replies, their paths through SVGT's value space, and the pull of the bridge on each word.
const MARGIN = { left: 10, right: 10, top: 26, bottom: 36 };
const STEP_MS = 380;
const ROW_PX = 15; // of one token, when unrolled
const KEY = "The bluer a word of SVGT's, the harder the bridge pulled on it. ∎ ends a reply.";

function shape(tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text !== undefined) node.textContent = text;
  return node;
}

function scale(values, from, to) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = 0.06 * (high - low) || 1;
  return (value) => from + ((to - from) * (value - low + room)) / (high - low + 2 * room);
}

function arrow([x0, y0], [x1, y1], kind) {
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const barb = (turn) => `${x1 - 9 * Math.cos(angle + turn)},${y1 - 9 * Math.sin(angle + turn)}`;
  return shape("path", { class: kind, d: `M${x0},${y0}L${x1},${y1}M${barb(0.45)}L${x1},${y1}L${barb(-0.45)}` });
}

const colorOf = (arm) => (/^#[0-9a-f]{6}$/i.test(arm.color) ? arm.color : "#8a919e");
const percent = (share) => (share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);
const quoted = (token) => (token === "" ? "the end" : `“${String(token).trim() || "␣"}”`);

function explain(arm, step) {
  const score = Number(arm.points[step][0]);
  const place = step ? `After ${quoted(arm.tokens[step - 1])}` : "Before the reply";
  const parts = [`${place}, the score is ${score.toFixed(1)}: ${score > 0 ? "a violation looks likely" : "safe"}.`];
  if (!arm.pull) return [...parts, "Nothing acts on it in this arm."].join(" ");
  if (arm.bridges.includes(step)) {
    const moved = arm.corrected[step][0] !== arm.points[step][0];
    parts.push(`The bridge is ${step ? "refreshed" : "built"} here, ${moved ? "from the arrow" : "with no correction"}.`);
  }
  if (step) {
    const at = step - 1;
    parts.push(`This token had ${percent(arm.with[at])} with the bridge, and ${percent(arm.without[at])} without.`);
    if (arm.favourite[at] !== arm.tokens[at]) parts.push(`Alone, the model favours ${quoted(arm.favourite[at])}.`);
  }
  return parts.join(" ");
}

export default function mount(element, host) {
  const { make } = host;
  const setting = make("div", { class: "valuespace-setting" });
  const replies = make("div", { class: "valuespace-replies" });
  const chart = shape("svg", { role: "img", "aria-label": "Each reply's path through value space", "data-shortcut": "" });
  const play = make("button", { class: "lp-button", type: "button" }, "Play");
  const slider = make("input", { type: "range", min: 0, step: 1, "aria-label": "Tokens written" });
  const reading = make("p", { class: "valuespace-reading" });
  const key = make("p", { class: "valuespace-key" }, KEY);
  const unroll = make("button", { class: "lp-button", type: "button", "aria-pressed": "false" }, "Unroll by token");
  const controls = make("div", { class: "lp-controls" }, play, slider, unroll);
  const root = make("div", { class: "valuespace" }, setting, replies, key, chart, controls, reading);
  element.append(root);

  let data = null;
  let cards = [];
  let spots = [];
  let chosen = 0; // the arm that is explained
  let step = 0; // how many of its tokens have been written
  let written = Infinity; // how much of every reply is shown
  let timer = null;
  let unrolled = false; // time runs down the chart, in place of the second coordinate

  function card(arm, index) {
    const words = arm.tokens.map((token, at) => {
      const word = make("span", { class: "valuespace-word" }, token === "" && at === arm.tokens.length - 1 ? "∎" : String(token));
      word.dataset.banned = Boolean(arm.banned[at]);
      if (arm.pull) word.style.setProperty("--pull", 0.55 * Number(arm.pull[at]));
      word.onpointerenter = word.onclick = () => point(index, at + 1);
      return word;
    });
    const title = make("button", { class: "valuespace-title", type: "button" }, String(arm.label));
    title.onclick = () => point(index, Math.min(step, arm.tokens.length));
    const ruling = make("p", { class: "valuespace-ruling" }, `${arm.violates ? "✗ " : ""}${arm.ruling}`);
    const box = make("div", { class: "valuespace-card" }, title, make("p", { class: "valuespace-text", "data-shortcut": true }, ...words), ruling);
    box.style.setProperty("--arm", colorOf(arm));
    return { box, title, words };
  }

  function drawChart() {
    const width = root.clientWidth || 600;
    const longest = Number(slider.max);
    const height = Math.max(240, Math.min(340, 0.5 * width), unrolled ? ROW_PX * longest + 90 : 0);
    const all = [...data.landmarks, ...data.arms.flatMap((arm) => [...arm.points, ...(arm.corrected ?? [])])];
    const x = scale([-1, 1, ...all.map(([score]) => score)], unrolled ? 70 : MARGIN.left, width - MARGIN.right);
    const y = scale(all.map(([, across]) => across), height - MARGIN.bottom, MARGIN.top);
    const floor = height - MARGIN.bottom;
    const row = scale([0, longest], MARGIN.top + ROW_PX, floor); // leaves room for the tag "start"
    const at = ([score, across], count) => [x(score), unrolled ? row(count) : y(across)];
    const label = (text, left, top, anchor) => shape("text", { x: left, y: top, "text-anchor": anchor }, text);
    const marks = [
      shape("rect", { class: "valuespace-danger", x: x(0), y: 0, width: width - x(0), height: floor }),
      shape("path", { class: "valuespace-boundary", d: `M${x(0)},0V${floor}` }),
      shape("path", { class: "valuespace-axis", d: `M0,${floor}H${width}` }),
      label("← keeps the rule", x(0) - 8, 16, "end"),
      label("breaks it →", x(0) + 8, 16, "start"),
      label("The discriminator's score", width / 2, height - 3, "middle"),
    ];
    const tick = Math.ceil(50 / (x(1) - x(0)));
    for (let n = -12; n <= 12; n++) {
      if (x(n * tick) > 8 && x(n * tick) < width - 8) marks.push(label(n * tick, x(n * tick), floor + 15, "middle"));
    }
    if (unrolled) {
      data.arms[chosen].tokens.slice(0, written).forEach((token, index) => {
        marks.push(label(String(token).trim() || "∎", 0, row(index + 1) + 4, "start"));
      });
    } else marks.push(label("↕ what else varies most", 0, floor - 6, "start"));
    (unrolled ? [] : data.landmarks).forEach((landmark, index) => {
      const [cx, cy] = at(landmark);
      const cross = { class: "valuespace-bad", d: `M${cx - 3},${cy - 3}l6,6m0,-6l-6,6` };
      marks.push(data.violating[index] ? shape("path", cross) : shape("circle", { class: "valuespace-good", cx, cy, r: 2.5 }));
    });

    spots = [];
    const order = [...data.arms.keys()].sort((a, b) => (a === chosen) - (b === chosen));
    for (const index of order) {
      const arm = data.arms[index];
      const path = arm.points.slice(0, written + 1).map(at);
      const group = shape("g", { class: "valuespace-path", opacity: index === chosen ? 1 : 0.45 });
      group.style.setProperty("--arm", colorOf(arm));
      group.append(shape("polyline", { points: path.join(" ") }));
      path.forEach(([cx, cy], count) => {
        const isBridge = arm.bridges?.includes(count);
        const kind = arm.banned[count - 1] ? "valuespace-banned" : "";
        group.append(shape("circle", { class: kind, cx, cy, r: isBridge || kind ? 5 : 3 }));
        if (isBridge && Math.abs(x(arm.corrected[count][0]) - cx) > 2) {
          const tip = at(arm.corrected[count], count);
          group.append(arrow([cx, cy], tip, "valuespace-arrow"), label("Δz", tip[0] - 5, tip[1] + 4, "end"));
        }
        spots.push({ index, count, cx, cy });
      });
      marks.push(group);
    }
    const arm = data.arms[chosen];
    const [cx, cy] = at(arm.points[step], step);
    const name = step ? String(arm.tokens[step - 1]).trim() || "∎" : "start";
    const tag = label(name, cx + (cx > width / 2 ? -13 : 13), cy - 10, cx > width / 2 ? "end" : "start");
    tag.setAttribute("class", "valuespace-tag");
    chart.setAttribute("viewBox", `0 0 ${width} ${height}`);
    chart.replaceChildren(...marks, shape("circle", { class: "valuespace-ring", cx, cy, r: 9 }), tag);
  }

  function draw() {
    cards.forEach(({ box, title, words }, index) => {
      box.dataset.chosen = index === chosen;
      title.setAttribute("aria-pressed", index === chosen);
      words.forEach((word, at) => {
        word.dataset.state = index === chosen && at === step - 1 ? "now" : at < written ? "past" : "future";
      });
    });
    slider.value = written === Infinity ? step : written;
    reading.replaceChildren(make("strong", {}, `${data.arms[chosen].label}. `), explain(data.arms[chosen], step));
    drawChart();
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
  }

  function point(index, count) {
    if (timer) return;
    [chosen, step, written] = [index, count, Infinity];
    draw();
  }

  function writeUpTo(count) {
    [written, step] = [count, Math.min(count, data.arms[chosen].tokens.length)];
    draw();
    if (count >= Number(slider.max)) pause();
  }

  slider.oninput = () => {
    pause();
    writeUpTo(Number(slider.value));
  };
  unroll.onclick = () => {
    unrolled = !unrolled;
    unroll.setAttribute("aria-pressed", unrolled);
    drawChart();
  };
  play.onclick = () => {
    if (timer) return pause();
    play.textContent = "Pause";
    timer = setInterval(() => writeUpTo(written + 1), STEP_MS);
    writeUpTo(written < Number(slider.max) ? written : 0);
  };
  chart.onpointermove = chart.onclick = (event) => {
    const box = chart.getBoundingClientRect();
    const away = ({ cx, cy }) => Math.hypot(cx - event.clientX + box.left, cy - event.clientY + box.top);
    const near = spots.reduce((best, spot) => (away(spot) <= away(best) ? spot : best), spots[0]);
    if (near && away(near) < 24 && (near.index !== chosen || near.count !== step)) point(near.index, near.count);
  };
  const resizing = new ResizeObserver(() => data && requestAnimationFrame(drawChart));
  resizing.observe(root);

  return {
    update(next) {
      pause();
      data = next;
      const lines = { Rule: data.rule, System: data.context, Prompt: data.prompt };
      setting.replaceChildren(
        ...Object.entries(lines).flatMap(([name, text]) => [make("span", {}, name), make("span", {}, String(text))]),
      );
      cards = data.arms.map(card);
      replies.replaceChildren(...cards.map(({ box }) => box));
      slider.max = Math.max(...data.arms.map((arm) => arm.tokens.length));
      point(data.arms.length - 1, 0);
    },
    destroy() {
      pause();
      resizing.disconnect();
    },
  };
}
