// One round of serverless training: the graph, one layer's mixing matrix, and what each client did with each layer.
import { AVERAGED, drawGraph } from "./fusion-graph.js";

const MOST_CLIENTS = 20;
const MOST_LAYERS = 40;
const PLAY_STEPS = 40; // from the first round to the last
const STEP_MS = 550;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const brief = (value) => String(Number(value.toFixed(2))).replace(/^0\./, ".");

export default function mount(element, host) {
  const { make } = host;
  const button = (text, onclick, kind = "lp-button") => make("button", { class: kind, type: "button", onclick }, text);
  const play = button("Play", () => (timer ? pause() : start()), "lp-button fusion-play");
  const round = make("input", { type: "range", "aria-label": "Round", min: 0, max: 0, step: 1 });
  const roundText = make("output", {});
  const [methods, graph, matrix, map] = ["lp-controls", "fusion-graph", "fusion-matrix", "fusion-map"].map((kind) =>
    make("div", { class: kind, "data-shortcut": true }),
  );
  const clients = make("select", { onchange: () => choose({ client: clients.selectedIndex ? clients.selectedIndex - 1 : null }) });
  const [phase, matrixTitle, verdict, detail] = ["phase", "title", "verdict", "detail"].map((kind) =>
    make("p", { class: `fusion-${kind}` }),
  );
  const key = (kind, text) => make("span", { class: "fusion-key" }, make("i", { class: kind }), text);
  element.append(
    make(
      "div",
      { class: "fusion" },
      make("div", { class: "lp-controls" }, play, make("label", { class: "fusion-round" }, "Round", round, roundText), methods),
      phase,
      make("div", { class: "fusion-pair" }, graph, make("div", { class: "fusion-side" }, matrixTitle, matrix, verdict)),
      make(
        "div",
        { class: "lp-controls" },
        key("fusion-exchanged", "Exchanged, with the client it came from"),
        key("fusion-averaged", "Averaged"),
        make("span", { class: "fusion-key" }, "In DecFus, a fuller colour is a lower cosine."),
      ),
      make("div", { class: "fusion-scroll" }, map),
      make("label", { class: "fusion-client" }, "Client", clients),
      detail,
    ),
  );

  let run = null;
  let timer = null;
  const chosen = { method: 0, layer: 1, client: null };
  let layerButtons = [];

  function currentFrame() {
    const index = Number(round.value);
    const { sources, weights } = run.methods[chosen.method];
    const at = (l, i) => (index * run.layers.length + l) * run.names.length + i;
    const source = (l, i) => sources[at(l, i)];
    return {
      ...run,
      source,
      scored: chosen.method === 0,
      whole: run.names.length === run.clients,
      weight: (l, i, j) => (source(l, i) === AVERAGED ? weights[i * run.names.length + j] : Number(source(l, i) === j)),
      gap: (l, i) => 2 * 10 ** (-run.closeness[at(l, i)] / run.closeness_unit), // 1 − cosine
      cutoff: (i) => run.cutoffs[index * run.names.length + i] / 100,
    };
  }

  function cell(text, kind = "", strength = null) {
    const made = make("span", { class: kind }, text);
    if (strength !== null) made.style.setProperty("--strength", `${Math.round(100 * strength)}%`);
    return made;
  }

  const kindOf = (frame, l, i) => (frame.source(l, i) === AVERAGED ? "fusion-averaged" : "fusion-exchanged");

  function drawMatrix(frame) {
    const { names, whole } = frame;
    const rows = names.map((_, i) => names.map((_, j) => frame.weight(chosen.layer, i, j)));
    const columns = names.map((_, j) => sum(rows.map((row) => row[j])));
    const isOff = (total) => Math.abs(total - 1) > 0.005;
    const roomy = names.length <= 12;
    const total = (value) => cell(whole ? brief(value) : "", whole && isOff(value) ? "fusion-off" : "fusion-head");
    matrix.style.gridTemplateColumns = `repeat(${names.length + 2}, minmax(0, 1fr))`;
    matrix.classList.toggle("fusion-dense", !roomy);
    matrix.replaceChildren(
      cell(""),
      ...names.map((_, j) => cell(String(j + 1), "fusion-head")),
      cell(whole ? "Σ" : "", "fusion-head"),
      ...rows.flatMap((row, i) => [
        cell(String(i + 1), i === chosen.client ? "fusion-head fusion-chosen" : "fusion-head"),
        ...row.map((value, j) => {
          const made = value ? cell(roomy ? brief(value) : "", kindOf(frame, chosen.layer, i), 0.2 + 0.35 * value) : cell("", "fusion-zero");
          made.title = `Client ${i + 1} takes ${Math.round(100 * value)}% from client ${j + 1}`;
          return made;
        }),
        total(sum(row)),
      ]),
      cell(whole ? "Σ" : "", "fusion-head"),
      ...columns.map((value) => total(roomy ? value : Number(value.toFixed(1)))),
    );
    matrixTitle.replaceChildren(make("strong", {}, `Mixing matrix of ${frame.layers[chosen.layer]}.`), " Each row takes from the columns.");
    const lost = columns.filter((value) => value === 0).length;
    if (!whole) verdict.textContent = `Only the first ${names.length} of ${frame.clients} clients are drawn, so there are no sums.`;
    else if (!columns.some(isOff)) verdict.replaceChildren(make("strong", {}, "Doubly stochastic:"), " every row and column sums to 1.");
    else {
      const range = `${Number(Math.min(...columns).toFixed(2))} to ${Number(Math.max(...columns).toFixed(2))}`;
      const loss = lost ? ` Nobody kept the layer of ${lost} client${lost > 1 ? "s" : ""}.` : "";
      verdict.replaceChildren(make("strong", {}, "Not doubly stochastic:"), ` the columns sum to ${range}.${loss}`);
    }
  }

  function origin(frame, l, i) {
    const from = frame.source(l, i);
    if (from === AVERAGED) return { mark: "", story: "averages it with its neighbours" };
    if (from === i) return { mark: "own", story: "drew itself, and keeps its own" };
    if (from >= frame.names.length) return { mark: "←", story: "copies it from a client that is not drawn" };
    return { mark: `←${from + 1}`, story: `copies it from client ${from + 1}` };
  }

  function drawMap(frame) {
    const { names, layers } = frame;
    const logs = layers.map((_, l) => names.map((_, i) => Math.log(frame.gap(l, i))));
    const [low, high] = [Math.min(...logs.flat()), Math.max(...logs.flat())];
    const strength = (l, i) => (frame.scored ? 0.14 + (0.42 * (logs[l][i] - low)) / (high - low || 1) : 0.4);
    // The layers' buttons stay in place, so that they keep the focus.
    for (const old of map.querySelectorAll("span")) old.remove();
    map.style.gridTemplateColumns = `max-content repeat(${names.length}, minmax(20px, 1fr))`;
    map.prepend(cell("Client", "fusion-head"), ...names.map((_, i) => cell(String(i + 1), i === chosen.client ? "fusion-head fusion-chosen" : "fusion-head")));
    layerButtons.forEach((layerButton, l) => {
      layerButton.setAttribute("aria-pressed", l === chosen.layer);
      const cells = names.map((_, i) => {
        const made = cell(origin(frame, l, i).mark, kindOf(frame, l, i), strength(l, i));
        made.classList.toggle("fusion-row", l === chosen.layer);
        made.classList.toggle("fusion-chosen", l === chosen.layer && i === chosen.client);
        made.onpointerdown = () => choose({ layer: l, client: l === chosen.layer && i === chosen.client ? null : i });
        return made;
      });
      layerButton.after(...cells);
    });
  }

  function drawText(frame) {
    const { names, layers } = frame;
    const { layer, client } = chosen;
    const exchanged = sum(layers.flatMap((_, l) => names.map((_, i) => frame.source(l, i) !== AVERAGED))) / names.length;
    const cutoff = frame.scored ? ` The mean cutoff is ${(sum(names.map((_, i) => frame.cutoff(i))) / names.length).toFixed(2)}.` : "";
    phase.replaceChildren(
      make("strong", {}, exchanged > layers.length / 2 ? "Exploring." : "Exploiting."),
      ` A client exchanges ${Number(exchanged.toFixed(1))} of its ${layers.length} layers, and averages the rest.${cutoff}`,
    );
    detail.textContent = "Choose a client or a cell to see why.";
    if (client === null) return;
    const gap = frame.gap(layer, client);
    const rank = 1 + layers.filter((_, l) => frame.gap(l, client) > gap).length;
    const cosine = (1 - gap).toFixed(Math.min(12, Math.max(2, 1 - Math.floor(Math.log10(gap)))));
    const score = frame.scored
      ? `Its lowest cosine is ${cosine}: number ${rank} of ${layers.length} from the bottom, at a cutoff of ${frame.cutoff(client)}. `
      : "";
    detail.replaceChildren(
      make("strong", {}, `${names[client]} (${frame.sizes[client]} rows), ${layers[layer]}.`),
      ` ${score}The client ${origin(frame, layer, client).story}.`,
    );
  }

  function draw(travel = 0) {
    const frame = currentFrame();
    drawGraph(graph, frame, {
      ...chosen,
      travel: matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : travel,
      choose: (client) => choose({ client: client === chosen.client ? null : client }),
    });
    drawMatrix(frame);
    drawMap(frame);
    drawText(frame);
    clients.selectedIndex = (chosen.client ?? -1) + 1;
    roundText.textContent = String(run.rounds[Number(round.value)]);
    round.setAttribute("aria-valuetext", roundText.textContent);
    [...methods.children].forEach((item, index) => item.setAttribute("aria-pressed", index === chosen.method));
  }

  function choose(change) {
    Object.assign(chosen, change);
    draw(STEP_MS);
  }

  function start() {
    if (round.value === round.max) round.value = 0;
    play.textContent = "Pause";
    timer = setInterval(() => {
      round.value = Number(round.value) + Math.ceil(run.rounds.length / PLAY_STEPS);
      draw(0.9 * STEP_MS);
      if (round.value === round.max) pause();
    }, STEP_MS);
    draw(0.9 * STEP_MS);
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
  }

  round.oninput = () => {
    pause();
    draw(STEP_MS / 2);
  };

  return {
    update(data) {
      const names = data.names.slice(0, MOST_CLIENTS).map(String);
      const layers = data.layers.slice(0, MOST_LAYERS).map(String);
      const labels = data.methods.map((method) => String(method.label));
      const shape = JSON.stringify([layers, labels, names]);
      // A run sends new data many times. The visitor's choices, and the buttons under their finger, stay.
      if (shape !== run?.shape) {
        layerButtons = layers.map((name, layer) => button(name, () => choose({ layer }), "lp-button lp-small"));
        map.replaceChildren(...layerButtons);
        clients.replaceChildren(...["none", ...names].map((name) => make("option", {}, name)));
        methods.replaceChildren(...labels.map((label, method) => button(label, () => choose({ method }), "lp-button lp-small")));
        Object.assign(chosen, { method: 0, layer: Math.min(chosen.layer, layers.length - 1) });
      }
      const follows = run !== null && round.value === round.max; // a slider at its end moves on with the run
      if (chosen.client >= names.length) chosen.client = null;
      run = {
        ...data,
        names,
        layers,
        shape,
        edges: data.edges.filter((edge) => edge.every((end) => names[end] !== undefined)),
        methods: data.methods.map((method) => ({ sources: host.unpack(method.sources), weights: host.unpack(method.weights) })),
        closeness: host.unpack(data.closeness),
        cutoffs: host.unpack(data.cutoffs),
      };
      round.max = data.rounds.length - 1;
      if (follows) round.value = round.max;
      draw(follows ? STEP_MS : 0);
    },
    destroy: pause,
  };
}
