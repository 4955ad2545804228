// Two paths of self-play among the policies of a small game, beside the game's editable preferences.
import matrixEditor from "./simplex-matrix.js";
import policyMap from "./simplex-map.js";

const ARMS = { rspo: "RSPO", sppo: "SPPO" };
const MOST_RESPONSES = 8;
const [SEND_MS, STALE_MS, PLAY_MS] = [120, 1500, 9000];
// Each has its chances above the diagonal, row by row, and its reference.
const EXAMPLES = {
  "Uneven cycle": [[0.9, 0.3, 0.6], [0.6, 0.3, 0.1]],
  "Rock, paper, scissors": [[0, 1, 0], [0.5, 0.3, 0.2]],
  "One clear winner": [[0.4, 0.3, 0.4], [0.6, 0.3, 0.1]],
};

const rounded = (value) => Number(value.toPrecision(4));
const fromAbove = ([ab, ac, bc]) => [[0.5, ab, ac], [1 - ab, 0.5, bc], [1 - ac, 1 - bc, 0.5]];

export default function mount(element, host) {
  const { make } = host;
  const button = (text, onclick) => Object.assign(make("button", { class: "lp-button", type: "button" }, text), { onclick });
  let run = null; // what the server computed
  let game = null; // {matrix, reference}, which runs ahead of it during an edit
  let unsent = null; // the latest edit, which the answer to an earlier one must not replace
  let editedAt = -Infinity;
  let [sending, playing] = [null, null];

  const map = policyMap((reference) => edit({ reference }));
  const editor = matrixEditor(make, (matrix) => edit({ matrix }));
  const step = make("input", { type: "range", "aria-label": "Step", min: 0, step: 1 });
  const [stepText, bars, key] = [make("output", {}), make("div", { class: "simplex-bars" }), make("div", { class: "simplex-key" })];
  const play = button("Play", () => (playing ? pause() : replay()));
  const add = button("Add a response", () => resize(game.matrix.length + 1));
  const remove = button("Remove one", () => resize(game.matrix.length - 1));
  const examples = Object.entries(EXAMPLES).map(([name, [above, reference]]) =>
    button(name, () => edit({ matrix: fromAbove(above), reference })),
  );
  const games = make("div", { class: "lp-controls" }, ...examples, add, remove);
  const scrubber = make("div", { class: "simplex-steps" }, play, step, stepText);
  element.append(
    make(
      "div",
      { class: "simplex" },
      make("div", { class: "simplex-left" }, map.element, key, scrubber),
      make("div", { class: "simplex-right" }, editor.element, bars),
      games,
    ),
  );

  function edit(change) {
    unsent = game = { ...game, ...change };
    editedAt = performance.now();
    if (game.matrix.length === run.matrix.length) drawGame();
    sending ??= setTimeout(() => {
      sending = null;
      host.setSettings({
        matrix: unsent.matrix.map((row) => row.map(rounded).join(" ")).join("; "),
        reference: unsent.reference.map(rounded).join(" "),
      });
    }, SEND_MS);
  }

  /** A new response beats the last one and loses to the first, so it joins the cycle. */
  function resize(size) {
    if (size < 2 || size > MOST_RESPONSES) return;
    const indices = Array.from({ length: size }, (_, index) => index);
    const fresh = (other) => (other === 0 ? 0.3 : other === size - 2 ? 0.8 : 0.5);
    const weights = indices.map((i) => game.reference[i] ?? 1 / size);
    const total = weights.reduce((sum, weight) => sum + weight);
    edit({
      matrix: indices.map((i) => indices.map((j) => game.matrix[i]?.[j] ?? (i >= j ? fresh(j) : 1 - fresh(i)))),
      reference: weights.map((weight) => weight / total),
    });
  }

  function drawGame() {
    editor.show(run.names, game.matrix, run.editable);
    map.showGame(run, game);
    add.disabled = game.matrix.length >= MOST_RESPONSES;
    remove.disabled = game.matrix.length <= 2;
  }

  function drawStep() {
    const index = Number(step.value);
    stepText.textContent = `Step ${index}`;
    map.showStep(index);
    const bar = (arm, corner) => {
      const chance = run.paths[arm][index][corner];
      const [fill, tick] = [make("span", { class: "simplex-fill" }), make("span", { class: "simplex-tick" })];
      Object.assign(fill.style, { width: `${100 * chance}%`, backgroundColor: run.colors[arm] });
      tick.style.left = `${100 * run.goals[arm][corner]}%`;
      const track = make("span", { class: "simplex-track" }, fill, tick);
      return make("span", { class: "simplex-bar" }, track, make("span", {}, `${Math.round(100 * chance)}%`));
    };
    bars.replaceChildren(
      make("span", {}),
      ...Object.values(ARMS).map((name) => make("strong", {}, name)),
      ...run.names.flatMap((name, corner) => [
        make("span", { class: "simplex-name", title: name }, name),
        ...Object.keys(ARMS).map((arm) => bar(arm, corner)),
      ]),
      make("span", { class: "simplex-hint" }, "The policies at this step. Ticks mark each method's Nash point."),
    );
  }

  function drawKey() {
    const entry = (sign, color, text) => {
      const swatch = make("b", { "aria-hidden": "true" }, sign);
      swatch.style.color = color;
      return make("span", {}, swatch, text);
    };
    key.replaceChildren(
      entry("━", run.colors.rspo, "RSPO"),
      entry("◎", run.colors.rspo, "regularized Nash point"),
      entry("━", run.colors.sppo, "SPPO"),
      entry("✕", run.colors.sppo, "Nash point"),
      ...(run.sweep.length ? [entry("┄", "inherit", "◎ at other strengths")] : []),
    );
  }

  /** Slowly at first, where most happens. */
  function replay() {
    const last = Number(step.max);
    const from = Number(step.value) < last ? Math.sqrt(step.value / last) : 0;
    const started = performance.now();
    const frame = () => {
      const share = Math.min(1, from + (performance.now() - started) / PLAY_MS);
      step.value = Math.round(share ** 2 * last);
      drawStep();
      if (share < 1) playing = requestAnimationFrame(frame);
      else pause();
    };
    play.textContent = "Pause";
    frame();
  }

  function pause() {
    cancelAnimationFrame(playing);
    playing = null;
    play.textContent = "Play";
  }

  step.oninput = () => {
    pause();
    drawStep();
  };

  function rows(packed, width) {
    const flat = host.unpack(packed);
    return Array.from({ length: flat.length / width }, (_, row) => flat.subarray(row * width, (row + 1) * width));
  }

  return {
    update(data) {
      pause();
      const names = data.names.map(String);
      const paths = Object.fromEntries(Object.keys(ARMS).map((arm) => [arm, rows(data.paths[arm], names.length)]));
      run = { ...data, names, paths };
      // The answer to an earlier edit must not pull a slider out of the visitor's hand.
      const isEditing = performance.now() - editedAt < STALE_MS && game.matrix.length === data.matrix.length;
      if (!isEditing) game = { matrix: data.matrix, reference: data.reference };
      games.style.display = data.editable ? "" : "none";
      step.max = paths.rspo.length - 1;
      step.value = step.max;
      drawGame();
      drawKey();
      drawStep();
    },
    destroy() {
      pause();
      clearTimeout(sending);
    },
  };
}
