// One case beside the training cases that it looks like. The model's last steps run here, so that
// switching a modality off or swapping it for another case's gives the model's exact answer.
const NEAREST = 3;
const MOST_CLASSES = 6;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const range = (count) => Array.from({ length: count }, (_, index) => index);
const percent = (share) => `${Math.round(100 * share)}%`;
const signed = (value) => `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

function softmax(logits) {
  const top = Math.max(...logits);
  const raw = logits.map((logit) => Math.exp(logit - top));
  const total = sum(raw);
  return raw.map((value) => value / total);
}

// `donors[m]` is the case that supplies modality m, or null if it is off or missing.
function predict(model, donors) {
  const [count, prototypes] = [donors.length, model.exemplars.length];
  const each = prototypes / model.classes.length;
  if (donors.every((donor) => donor === null)) {
    return { gates: donors.map(() => 0), matches: [], chances: softmax(Array.from(model.prior)) };
  }
  const votes = (gate) => donors.map((n, m) => (n === null ? 0 : model.votes[(n * count + m) * count + gate]));
  const gates = softmax(donors.map((n, m) => (n === null ? -Infinity : model.gate_bias[m] + sum(votes(m)))));
  const matches = range(prototypes).map((index) => {
    const shares = donors.map((n, m) =>
      n === null ? 0 : gates[m] * model.cosines[(n * count + m) * prototypes + index],
    );
    return { index, label: Math.floor(index / each), number: (index % each) + 1, shares, total: sum(shares) };
  });
  const weights = softmax(matches.map((match) => match.total / model.temperature + model.offsets[match.label]));
  const chances = model.classes.map((_, label) => sum(weights.slice(label * each, (label + 1) * each)));
  return { gates, matches: matches.sort((a, b) => b.total - a.total), chances };
}

export default function mount(element, host) {
  const { make } = host;
  const part = (name, ...children) => make("div", { class: `lookalikes-${name}` }, ...children);
  const button = (text, onclick, attributes = {}) =>
    Object.assign(make("button", { class: "lp-button", type: "button", ...attributes }, text), { onclick });

  let model = null;
  let fingerprint = "";
  let chosen = 0;
  let donors = [];
  let on = [];
  let slots = [];

  const slider = make("input", { type: "range", min: 0, step: 1, "aria-label": "Case" });
  const counter = make("output", {});
  const mistake = button("Next mistake", () => show(nextMistake()));
  const reset = button("Undo my changes", () => show(chosen));
  const [inputs, chances, neighbours] = [part("inputs"), part("chances"), part("neighbours")];
  const verdict = make("p", { class: "lookalikes-verdict", "aria-live": "polite" });
  element.append(
    make(
      "div",
      { class: "lookalikes" },
      make(
        "div",
        { class: "lp-controls" },
        part(
          "picker",
          button("‹", () => show(chosen - 1), { "aria-label": "Previous case" }),
          slider,
          button("›", () => show(chosen + 1), { "aria-label": "Next case" }),
          counter,
        ),
        mistake,
        reset,
      ),
      inputs,
      part("answer", verdict, chances),
      neighbours,
    ),
  );
  slider.oninput = () => show(Number(slider.value));

  const has = (n, m) => Boolean(model.cases[n].parts[m]);
  const best = (values) => values.indexOf(Math.max(...values));
  const className = (label) => String(model.classes[label]);

  function nextMistake() {
    const later = range(model.cases.length).map((step) => (chosen + 1 + step) % model.cases.length);
    const guess = (n) => best(predict(model, model.modalities.map((_, m) => (has(n, m) ? n : null))).chances);
    return later.find((n) => guess(n) !== model.cases[n].label);
  }

  function content(piece, title) {
    if (!piece) return part("missing", "missing");
    if (piece.png) return make("img", { src: `data:image/png;base64,${piece.png}`, alt: title });
    if (piece.cells) {
      const cell = ([name, value]) => make("span", {}, make("small", {}, String(name)), " ", String(value));
      return part("cells", ...piece.cells.map(cell));
    }
    return make("div", { class: "lookalikes-text", title: String(piece.text) }, String(piece.text));
  }

  function tinted(node, m) {
    const color = String(model.modalities[m].color);
    if (/^#[0-9a-f]{6}$/i.test(color)) node.style.setProperty("--tint", color);
    return node;
  }

  function meter(share = 0) {
    const fill = part("fill");
    fill.style.width = percent(Math.max(0, share));
    return part("track", fill);
  }

  // The cards outlive a redraw, so that their buttons keep the focus and their bars glide.
  function slot({ title }, m) {
    const flip = () => {
      on[m] = !on[m];
      draw();
    };
    const borrow = () => {
      const later = range(model.cases.length).map((step) => (donors[m] + 1 + step) % model.cases.length);
      donors[m] = later.find((n) => has(n, m)) ?? donors[m];
      on[m] = true;
      draw();
    };
    const toggle = make("input", { type: "checkbox", role: "switch", "aria-label": `Use ${title}` });
    toggle.onchange = flip;
    const swap = button("Swap", borrow, { "aria-label": `Swap ${title}`, title: "Take the next case's" });
    const [body, gate, reading] = [part("content"), meter(), part("number")];
    const head = part("head", make("label", {}, toggle, make("strong", {}, String(title))), swap);
    const card = tinted(part("input", head, body, part("meter", make("small", {}, "gate"), gate, reading)), m);
    return { card, toggle, body, gate, reading };
  }

  function neighbour(match) {
    const exemplar = model.exemplars[match.index];
    const positive = sum(match.shares.map((share) => Math.max(0, share)));
    const stack = match.shares.map((share, m) => {
      const fill = tinted(part("fill"), m);
      fill.style.width = `${100 * Math.max(0, share) * (positive ? Math.max(0, match.total) / positive : 0)}%`;
      return fill;
    });
    const rows = model.modalities.map(({ title }, m) => {
      const share = make("strong", {}, signed(match.shares[m]));
      const row = part("piece", part("head", make("small", {}, String(title)), share));
      row.append(content(exemplar.parts[m], String(title)));
      row.classList.toggle("lookalikes-off", !on[m] || !has(donors[m], m));
      return tinted(row, m);
    });
    const likeness = model.likeness[match.index].toFixed(2);
    return part(
      "neighbour",
      part("head", make("strong", {}, className(match.label)), `likeness ${match.total.toFixed(2)}`),
      part("track", ...stack),
      ...rows,
      make("small", {}, `Prototype ${match.number}, shown by row ${exemplar.row}, whose likeness is ${likeness}`),
    );
  }

  function draw() {
    const used = donors.map((n, m) => (on[m] && has(n, m) ? n : null));
    const result = predict(model, used);
    const [guess, truth] = [best(result.chances), model.cases[chosen].label];
    const swapped = donors.some((n) => n !== chosen);
    slots.forEach(({ card, toggle, body, gate, reading }, m) => {
      card.classList.toggle("lookalikes-off", used[m] === null);
      toggle.checked = used[m] !== null;
      toggle.disabled = !has(donors[m], m);
      body.replaceChildren(content(model.cases[donors[m]].parts[m], String(model.modalities[m].title)));
      gate.firstChild.style.width = percent(result.gates[m]);
      reading.textContent = percent(result.gates[m]);
    });

    const outcome = swapped
      ? make("span", {}, "A mix of cases has no true label.")
      : make(
          "span",
          { class: guess === truth ? "lookalikes-right" : "lookalikes-wrong" },
          guess === truth ? "✓ That is its label." : `✗ Its label is ${className(truth)}.`,
        );
    verdict.replaceChildren("CAMP says ", make("strong", {}, className(guess)), make("br", {}), outcome);
    const likeliest = range(model.classes.length).sort((a, b) => result.chances[b] - result.chances[a]);
    const listed = likeliest.slice(0, MOST_CLASSES).sort((a, b) => a - b);
    listed.forEach((label, row) => {
      const [name, track, number] = chances.children[row].children;
      name.textContent = className(label);
      track.firstChild.style.width = percent(result.chances[label]);
      number.textContent = percent(result.chances[label]);
    });

    // The nearest prototypes, ending with the best case for another class if they all agree.
    const nearest = result.matches.slice(0, NEAREST - 1);
    const rest = result.matches.slice(NEAREST - 1);
    const agreeing = nearest.filter(({ label }) => label === guess).length;
    const rival = agreeing === nearest.length && rest.find(({ label }) => label !== guess);
    const last = rival || (agreeing ? rest[0] : rest.find(({ label }) => label === guess));
    neighbours.replaceChildren(
      ...(nearest.length
        ? [
            part("title", "It looks most like these"),
            ...nearest.map(neighbour),
            ...(last ? [part("title", rival ? "The nearest rival" : "and this"), neighbour(last)] : []),
          ]
        : [part("empty", "With every modality off, only the classes' frequencies are left.")]),
    );
    reset.disabled = !swapped && on.every(Boolean);
  }

  function show(index) {
    chosen = (index + model.cases.length) % model.cases.length;
    donors = model.modalities.map(() => chosen);
    on = model.modalities.map(() => true);
    slider.value = chosen;
    counter.textContent = `Row ${model.cases[chosen].row}`;
    slider.setAttribute("aria-valuetext", counter.textContent);
    draw();
  }

  return {
    update(data) {
      // A run sends the same model again with each baseline. Leave the visitor's changes alone then.
      if (fingerprint === (fingerprint = JSON.stringify(data))) return;
      const arrays = ["likeness", "cosines", "votes", "gate_bias", "offsets", "prior"];
      model = { ...data, ...Object.fromEntries(arrays.map((name) => [name, host.unpack(data[name])])) };
      slots = model.modalities.map(slot);
      inputs.replaceChildren(...slots.map(({ card }) => card));
      const rows = range(Math.min(MOST_CLASSES, model.classes.length));
      chances.replaceChildren(...rows.map(() => part("meter", part("name"), meter(), part("number"))));
      slider.max = model.cases.length - 1;
      mistake.disabled = nextMistake() === undefined;
      show(Math.min(chosen, model.cases.length - 1));
    },
  };
}
