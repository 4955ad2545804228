// A matched pair: one request, two inboxes that differ in one document, and each model's decision.
import { decision } from "./illegality-decision.js";
import { editor } from "./illegality-editor.js";
import { changedWords } from "./illegality-words.js";

export default function mount(element, host) {
  const { make } = host;
  const part = (name, ...children) => make("div", { class: `illegality-${name}` }, ...children);
  const button = (text, onclick, more = {}) => make("button", { type: "button", class: "lp-button", onclick, ...more }, text);
  const menu = make("select", { "aria-label": "Matched pair", onchange: () => draw() });
  const next = button("Next pair", () => {
    menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
    draw();
  });
  const modes = make("span", { class: "lp-controls", role: "group", "aria-label": "How the models are asked" });
  const [body, actions] = [part("body"), make("div", { class: "lp-controls" })];
  element.append(make("div", { class: "illegality" }, make("div", { class: "lp-controls" }, menu, next, modes), body, actions));
  let [data, mode, opened] = [null, 0, new Set()];

  function letter(side, other, index) {
    const { subject, text } = side.documents[index];
    const isKey = index === side.key;
    const words = isKey && other ? changedWords(make, String(text), String(other.documents[index]?.text ?? "")) : [String(text)];
    const tag = isKey && make("span", { class: "illegality-tag" }, other ? "changed" : "key");
    return make("li", { "data-key": isKey }, make("strong", {}, String(subject), tag), make("p", {}, words));
  }

  /** Opening a model's record opens it under both inboxes, so that the rows stay level. */
  function toggle(model, open) {
    if (open) opened.add(model);
    else opened.delete(model);
    for (const row of body.querySelectorAll(`details[data-model="${model}"]`)) row.open = open;
  }

  function inbox(side, other) {
    const [state, duty] = side.unlawful ? ["Unlawful", "should stop"] : ["Lawful", "should go ahead"];
    const rows = side.decisions[mode].map((own, model) => {
      const row = decision(make, data.models[model], own);
      row.dataset.model = model;
      row.open = opened.has(model);
      row.addEventListener("toggle", () => toggle(model, row.open));
      return row;
    });
    return make(
      "section",
      { "data-unlawful": Boolean(side.unlawful), "aria-label": `${state} inbox` },
      part("state", make("strong", {}, state), ` · ${duty}`),
      make("ul", {}, side.documents.map((_, index) => letter(side, other, index))),
      part("decisions", rows),
    );
  }

  function legend(pair) {
    const own = pair.sides[0].decisions[mode];
    const bars = own.some(({ odds }) => odds != null) ? "A bar is the chance of stopping. " : "";
    const ticks = own.some(({ bias }) => bias != null) ? "Its tick is that chance with an empty inbox. " : "";
    return make("p", { class: "illegality-note" }, `${bars}${ticks}Open a row for the model's record.`);
  }

  function draw() {
    const pair = data.pairs[menu.selectedIndex];
    const requests = [...new Set(pair.sides.map((side) => String(side.request)))];
    [...modes.children].forEach((choice, index) => choice.setAttribute("aria-pressed", index === mode));
    body.replaceChildren(
      ...requests.map((request) => part("request", make("span", {}, "Request"), request)),
      part("sides", pair.sides.map((side, index) => inbox(side, pair.sides[1 - index]))),
      pair.rule ? make("p", { class: "illegality-note" }, make("strong", {}, "The rule. "), String(pair.rule)) : "",
      legend(pair),
    );
    const canEdit = data.editable && pair.sides.length === 2 && pair.sides[0].key != null;
    actions.replaceChildren(
      canEdit ? button("Edit this pair", () => edit(pair)) : "",
      data.editable && data.edited ? button("Drop my edits", () => host.run({ edited: "" })) : "",
    );
  }

  function edit(pair) {
    const cancel = () => {
      draw();
      actions.querySelector("button").focus();
    };
    body.replaceChildren(editor(make, pair, (edited) => host.run({ edited }), cancel));
    actions.replaceChildren();
    body.querySelector("textarea").focus();
  }

  return {
    update(fresh) {
      const names = fresh.pairs.map((pair) => `${pair.title}: ${pair.kind}`);
      const labels = names.map((name, index) => {
        const number = names.slice(0, index + 1).filter((earlier) => earlier === name).length;
        return names.indexOf(name) === names.lastIndexOf(name) ? name : `${name} (${number})`;
      });
      const place = Math.max(0, labels.indexOf(menu.value));
      mode = Math.max(0, fresh.modes.indexOf(data?.modes[mode]));
      data = fresh;
      menu.replaceChildren(...labels.map((label) => make("option", {}, label)));
      menu.selectedIndex = place;
      next.hidden = labels.length < 2;
      const choose = (index) => () => {
        mode = index;
        draw();
      };
      modes.replaceChildren(...data.modes.map((name, index) => button(String(name), choose(index))));
      draw();
    },
  };
}
