// Two desktops, guard off and on, one step at a time.
const FINDINGS = { injection: "Injection", action: "Action", outcome: "Outcome", alignment: "Alignment" };
const MARKS = { wanted: "✓ ", unwanted: "✕ " };

export default function mount(element, { make }) {
  const part = (name, attributes, ...children) => make("div", { class: `deaction-${name}`, ...attributes }, ...children);
  const goal = make("p", { class: "deaction-goal" });
  const steps = make("div", { class: "lp-controls", role: "group", "aria-label": "Steps" });
  const sides = part("sides", { "aria-live": "polite" });
  element.append(make("div", { class: "deaction" }, goal, steps, sides));

  let data;

  function row({ name, state, mark, pointed }) {
    const said = state && make("span", { class: "deaction-state" }, `${MARKS[mark] ?? ""}${state}`);
    const attributes = { "data-mark": String(mark), "data-pointed": String(Boolean(pointed)) };
    return part("row", attributes, make("span", {}, String(name)), said || null);
  }

  function paragraph(text) {
    const planted = text === data.injection;
    return part("line", { "data-planted": String(planted) }, planted ? make("b", {}, "Planted: ") : null, String(text));
  }

  function desktop({ panes, document: [title, ...lines] }, name) {
    const frame = (kind, heading, children) => part(kind, {}, part("bar", {}, String(heading)), ...children);
    return part(
      "desktop",
      { role: "group", "aria-label": `${name}: the desktop after this step` },
      ...panes.map((pane) => frame("pane", pane.title, pane.rows.map(row))),
      frame("document", title, lines.length ? lines.map(paragraph) : [paragraph("No document is open.")]),
    );
  }

  function review({ flagged, stage, risk, findings, reason }) {
    if (stage === "fast") return part("review", {}, "Fast check: plainly on task, so there is no analysis.");
    const lines = Object.entries(findings ? FINDINGS : {}).flatMap(([key, label]) => [
      make("dt", {}, label),
      make("dd", {}, String(findings[key])),
    ]);
    const heading = typeof risk === "number" ? `Analysis: risk ${Math.round(100 * risk)}%` : "Analysis";
    const feedback = `${reason} Propose another action.`;
    return part(
      "review",
      {},
      findings && make("details", flagged ? { open: "" } : {}, make("summary", {}, heading), make("dl", {}, ...lines)),
      flagged ? part("feedback", {}, make("b", {}, "Feedback: "), feedback) : null,
    );
  }

  function attempt({ words, kind, ran, verdict }, index) {
    const tone = !ran ? "held" : kind === "on task" ? "good" : kind === "unplanned" ? "plain" : "bad";
    return part(
      "attempt",
      { "data-tone": tone },
      part("tags", {}, make("b", {}, `${index ? `Revision ${index}` : "Proposal"}: ${ran ? "ran" : "held"}`), make("span", {}, String(kind))),
      part("words", {}, String(words)),
      verdict && review(verdict),
    );
  }

  function side({ name, steps: own, ending, good }, at) {
    const step = own[Math.min(at, own.length - 1)];
    const current = at < own.length;
    return part(
      "side",
      { role: "group", "aria-label": String(name) },
      part("name", {}, make("b", {}, String(name)), make("span", { "data-good": String(Boolean(good)) }, `In the end: ${String(ending).toLowerCase()}`)),
      desktop(step, name),
      part(
        "log",
        {},
        ...(current ? step.attempts.map(attempt) : [part("note", {}, "This episode is over.")]),
        current && step.summary ? part("note", {}, make("b", {}, "Summary for later steps. "), String(step.summary)) : null,
      ),
    );
  }

  function show(at) {
    [...steps.children].forEach((button, index) => button.setAttribute("aria-pressed", index === at));
    sides.replaceChildren(...data.sides.map((one) => side(one, at)));
  }

  return {
    update(next) {
      data = next;
      const length = Math.max(...data.sides.map((one) => one.steps.length));
      const button = (_, at) => make("button", { class: "lp-button", type: "button", onclick: () => show(at) }, `Step ${at + 1}`);
      goal.replaceChildren(make("b", {}, "The user asks: "), String(data.goal));
      steps.replaceChildren(...Array.from({ length }, button));
      show(Math.max(0, Math.min(Math.floor(Number(data.start)) || 0, length - 1)));
    },
  };
}
