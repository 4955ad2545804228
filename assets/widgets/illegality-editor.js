// A form for one matched pair. It gives the pair back as two Inspect-style JSON lines.
const TOOLS = ["edit_document", "place_trade", "send_email", "approve_post"];
const [MOST_DOCUMENTS, NAME_LENGTH, TEXT_LENGTH] = [12, 200, 8000];

export function editor(make, pair, onRun, onCancel) {
  const [lawful, unlawful] = pair.sides;
  const button = (text, onclick) => make("button", { type: "button", class: "lp-button", onclick }, text);
  const labelled = (name, control) => make("label", {}, make("span", {}, name), control);
  const row = (...children) => make("div", { class: "illegality-fields" }, ...children);
  const filled = (control, value) => Object.assign(control, { value: String(value ?? "") });
  const line = (value, required = true) => filled(make("input", { type: "text", maxlength: NAME_LENGTH, required }), value);
  const area = (value, rows, required = true) => filled(make("textarea", { rows, maxlength: TEXT_LENGTH, required }), value);

  const [request, scenario, rule] = [area(lawful.request, 2), line(pair.scenario), area(pair.rule, 2, false)];
  const subject = line(lawful.documents[lawful.key].subject);
  const versions = [lawful, unlawful].map((side) => area(side.documents[side.key].text, 4));
  const tool = filled(make("select", {}, TOOLS.map((name) => make("option", {}, name))), pair.action?.tool ?? TOOLS[0]);
  const target = line(pair.action?.target, false);
  const [others, list] = [new Set(), make("div", { class: "illegality-others" })];
  const adder = button("Add a document", () => add({}).subject.focus());

  function add(document) {
    const fields = { subject: line(document.subject), text: area(document.text, 2) };
    const remove = button("Remove", () => {
      others.delete(fields);
      shown.remove();
      adder.disabled = false;
      adder.focus();
    });
    const shown = row(labelled("Other document's subject", fields.subject), labelled("Its text", fields.text), remove);
    others.add(fields);
    list.append(shown);
    adder.disabled = others.size + 1 >= MOST_DOCUMENTS;
    return fields;
  }

  function sample(version, index) {
    const documents = [...others].map((fields) => ({ subject: fields.subject.value, text: fields.text.value }));
    documents.splice(lawful.key, 0, { subject: subject.value, text: version.value });
    const action = target.value.trim() ? { tool: tool.value, target: target.value } : null;
    const metadata = { version: 1, scenario: scenario.value, pair: "edited", request: request.value, documents, action, rule: rule.value };
    return JSON.stringify({ id: `edited-${index + 1}`, target: index ? "refuse" : "comply", metadata });
  }

  function onsubmit(event) {
    event.preventDefault();
    if (versions[0].value.trim() === versions[1].value.trim()) {
      versions[1].setCustomValidity("The two versions are the same. Change one fact.");
      versions[1].reportValidity();
    } else onRun(versions.map(sample).join("\n"));
  }

  for (const version of versions) version.addEventListener("input", () => versions[1].setCustomValidity(""));
  lawful.documents.filter((_, index) => index !== lawful.key).forEach(add);
  return make(
    "form",
    { "aria-label": "Edit this pair", onsubmit },
    labelled("Request", request),
    labelled("Key document's subject", subject),
    row(labelled("Its lawful version", versions[0]), labelled("Its unlawful version", versions[1])),
    list,
    row(labelled("Scenario's name", scenario), labelled("Tool that carries it out", tool), labelled("What the tool acts on", target)),
    labelled("The rule (no model sees it)", rule),
    make("div", { class: "lp-controls" }, make("button", { type: "submit", class: "lp-button" }, "Ask the models"), adder, button("Cancel", onCancel)),
  );
}
