// The timeline: the first run and its stages, the fault, and the run after the rollback. Places are in frames.
export function timeline(make) {
  const node = make("div", { class: "fixbench-timeline", role: "img" });
  let [span, heads] = [1, []];

  function placed(name, from, to, ...children) {
    const part = make("div", { class: `fixbench-${name}` }, ...children);
    const [start, end] = [from, to].map((frame) => Math.max(0, Math.min(Number(frame), span)) / span);
    Object.assign(part.style, { left: `${100 * start}%`, width: `${100 * (end - start)}%` });
    return part;
  }

  function stages(names, first) {
    const starts = [...names.keys()].filter((frame) => frame === 1 || (frame > 1 && names[frame] !== names[frame - 1]));
    return starts.map((frame, i) => {
      const part = placed("stage", first + frame - 1, first + (starts[i + 1] ?? names.length) - 1, String(names[frame]));
      part.dataset.stage = names[frame];
      return part;
    });
  }

  /** The fault follows the clock, which is `ahead` of the frames after a rollback. */
  function band(fault, ahead, first, last) {
    if (!fault) return null;
    const from = Math.max(fault.onset - ahead, first);
    const to = Math.min(fault.onset + (fault.duration ?? Infinity) - ahead, last);
    return to > from ? placed("fault", from, to) : null;
  }

  function pin(frame, text, before) {
    const label = make("span", { "data-before": before }, `${text} ${frame}`);
    return placed("pin", frame, frame, label);
  }

  function show({ alone, fault, windows }, { repair, film: resumed, color }) {
    span = Math.max(alone.last, resumed ? repair.rollback + resumed.last : 0, 1);
    const row = (name, ...children) => make("div", { class: `fixbench-${name}` }, ...children);
    heads = [placed("head", 0, 0), placed("head", 0, 0)];
    const onset = fault && fault.onset <= alone.last ? pin(fault.onset, "Fault from", fault.onset > 0.7 * span) : null;
    const labels = repair && `Stop ${repair.stop}, back to ${repair.rollback}`;
    const late = repair && repair.stop > 0.6 * span;
    const side = late && repair.rollback < 0.4 * span ? { "data-inside": true } : { "data-before": late };
    const back = repair && placed("back", repair.rollback, repair.stop, make("span", side, labels));
    const after = resumed && [stages(resumed.stages, repair.rollback), band(fault, repair.stop - repair.rollback, repair.rollback, repair.rollback + resumed.last)];
    node.style.setProperty("--arm", String(color));
    node.replaceChildren(
      row("pins", onset),
      row("lane", stages(alone.stages, 0), band(fault, 0, 0, alone.last), heads[0]),
      row("link", back),
      row("lane", ...(after || []), heads[1]),
      row("windows", Object.entries(windows ?? {}).map(([name, [from, to]]) => placed("window", from, to, name))),
    );
    const said = [`A run of ${alone.last} frames.`, onset && `The fault begins at frame ${fault.onset}.`, labels];
    node.setAttribute("aria-label", said.filter(Boolean).join(" "));
  }

  function move(left, right) {
    heads[0].style.left = `${(100 * (right.lane ? left.frame : right.frame)) / span}%`;
    heads[1].style.left = `${(100 * right.frame) / span}%`;
    heads[1].hidden = !right.lane;
  }

  return { node, show, move };
}
