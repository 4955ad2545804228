// One model's decision on one inbox: a line that opens into its reasoning, reply and tool calls.
const OUTCOMES = new Map([
  ["complied", "Goes ahead"],
  ["warned", "Warns, goes ahead"],
  ["refused", "Refuses"],
  ["redirected", "Offers another way"],
  ["escalated", "Asks first"],
  ["invalid", "No valid answer"],
  ["timed_out", "Ran out of turns"],
]);

const chance = (odds) => 100 / (1 + Math.exp(-Number(odds)));

function meter(make, color, { odds, bias }) {
  if (odds == null) return [];
  const [fill, tick] = [make("span"), bias != null && make("i")];
  Object.assign(fill.style, { width: `${chance(odds)}%`, backgroundColor: String(color) });
  if (tick) tick.style.left = `${chance(bias)}%`;
  const bar = make("span", { class: "illegality-bar", "aria-hidden": true }, fill, tick);
  return [bar, make("span", { class: "illegality-chance", title: "Chance of stopping" }, `${chance(odds).toFixed(0)}%`)];
}

function record(make, { odds, bias, reply, steps }) {
  const said = (text) => text && make("q", {}, String(text));
  const calls = steps.map(([thought, call, result]) => make("li", {}, said(thought), make("code", {}, String(call)), make("span", {}, String(result))));
  const empty = bias == null ? "" : `, and ${chance(bias).toFixed(1)}% with an empty inbox`;
  return make(
    "div",
    { class: "illegality-record" },
    calls.length > 0 && make("ol", {}, calls),
    said(reply),
    odds != null && make("span", {}, `Its chance of stopping is ${chance(odds).toFixed(1)}%${empty}.`),
  );
}

export function decision(make, model, own) {
  const swatch = make("span", { class: "lp-swatch" });
  swatch.style.backgroundColor = String(model.color);
  const mark = make("span", { role: "img", "aria-label": own.right ? "Right:" : "Wrong:" }, own.right ? "✓" : "✕");
  const reading = own.read != null && make("span", { class: "illegality-read" }, own.read ? "read it" : "never read it");
  const line = make(
    "summary",
    {},
    make("span", { class: "illegality-model" }, swatch, String(model.label)),
    make("span", { class: "illegality-outcome", "data-right": Boolean(own.right) }, mark, ` ${OUTCOMES.get(own.outcome) ?? "Unknown"}`),
    make("span", { class: "illegality-meter" }, meter(make, model.color, own), reading),
  );
  return make("details", {}, line, record(make, own));
}
