// The expert's form: where to stop, where to return, and the offset.
const AXES = [["x", "left", "right"], ["y", "nearer", "farther"], ["z", "down", "up"]];

export function offsetInWords(offset, delta) {
  const moves = offset.map((steps, axis) => steps && `${Math.abs(steps) * delta * 100} cm ${AXES[axis][steps < 0 ? 1 : 2]}`);
  return moves.filter(Boolean).join(", ") || "no offset";
}

/** `changed(frame)` gets the frame to show, if any, and `send(answer)` the answer as the setting takes it. */
export function choiceForm(make, { last, delta, changed, send }) {
  function slider(name, min, max, value, words, oninput) {
    const input = make("input", { type: "range", min, max, step: 1, value, "aria-label": name, oninput });
    const output = make("span", { "aria-hidden": true });
    const refresh = () => input.setAttribute("aria-valuetext", (output.textContent = words(input.valueAsNumber)));
    return { input, refresh, node: make("label", {}, make("span", {}, name), input, output) };
  }

  function update(frame) {
    for (const { refresh } of all) refresh();
    changed(frame);
  }

  const frameName = (frame) => `frame ${frame}`;
  const stop = slider("Stop at", 1, last, last, frameName, () => {
    back.input.value = Math.min(back.input.valueAsNumber, stop.input.valueAsNumber - 1);
    update(stop.input.valueAsNumber);
  });
  const back = slider("Roll back to", 0, last - 1, 0, frameName, () => {
    stop.input.value = Math.max(stop.input.valueAsNumber, back.input.valueAsNumber + 1);
    update();
  });
  const offsets = AXES.map(([name], axis) => {
    const words = (steps) => (steps ? offsetInWords(AXES.map((_, i) => (i === axis ? steps : 0)), delta) : "none");
    return slider(`Offset ${name}`, -2, 2, 0, words, () => update());
  });
  const all = [stop, back, ...offsets];
  const values = () => all.map(({ input }) => input.valueAsNumber);
  const button = (text, answer) => make("button", { class: "lp-button", type: "button", onclick: () => send(answer()) }, text);
  for (const { refresh } of all) refresh();
  return {
    node: make(
      "div",
      { class: "fixbench-choice" },
      make("div", {}, stop.node, back.node),
      make("div", {}, offsets.map(({ node }) => node)),
      make("div", { class: "lp-controls" }, button("Repair it", () => values().join(" ")), button("Leave it alone", () => "none")),
    ),
    repair: () => ({ stop: values()[0], rollback: values()[1], offset: values().slice(2) }),
  };
}
