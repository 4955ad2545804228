// A guided tour's bar: the story so far, a question that the run below answers, and the way on.
import { getJson, make } from "./page.js";

const KEY = "livepaper-tour";

/** The place in a tour outlives a page load, where the browser allows that. */
function remembered(place) {
  try {
    if (place !== undefined) sessionStorage.setItem(KEY, JSON.stringify(place));
    return JSON.parse(sessionStorage.getItem(KEY));
  } catch {
    return null;
  }
}

function question({ question, options, moral }) {
  const result = make("p", { role: "status" });
  const buttons = options.map(({ label }, index) => make("button", { class: "lp-button", onclick: () => choose(index) }, label));
  function choose(chosen) {
    options.forEach(({ label, value, right }, index) => {
      buttons[index].textContent = `${right ? "✓ " : ""}${label}: ${value}`;
      buttons[index].setAttribute("aria-pressed", index === chosen);
    });
    result.textContent = `${options[chosen].right ? "Yes." : "Not in this run."} ${moral}`;
  }
  return make("div", {}, make("strong", {}, question), make("div", { class: "lp-controls" }, buttons), result);
}

/** Draws into `element`. `go(stop)` opens a stop's run, and `go(null)` the overview. */
export function mountTours(element, go) {
  let tours = null;

  async function show(place, moves) {
    tours ??= place && (await getJson("tours.json"));
    const tour = place && Object.hasOwn(tours, place.id) && tours[place.id];
    const stop = tour ? tour.stops[place.at] : null;
    remembered(stop ? place : null);
    element.replaceChildren(...(stop ? [bar(tour, stop, place)] : []));
    if (!moves) return;
    element.querySelector("h2")?.focus();
    go(stop ?? null);
  }

  function bar({ title, stops }, stop, { id, at }) {
    const button = (text, to, more) => make("button", { class: "lp-button lp-small", onclick: () => show({ id, at: to }, true), ...more }, text);
    const head = make(
      "header",
      { class: "lp-controls" },
      make("h2", { tabindex: -1 }, `${title} · ${at + 1} of ${stops.length}: ${stop.paper}`),
      button("← Back", at - 1, { disabled: at === 0 }),
      button(at + 1 < stops.length ? `Next: ${stops[at + 1].paper} →` : "Finish", at + 1),
      make("button", { class: "lp-button lp-small", onclick: () => show(null) }, "Leave the tour"),
    );
    return make("section", { class: "lp-tour", "aria-label": "Guided tour" }, head, make("p", {}, stop.story), question(stop));
  }

  document.addEventListener("click", (event) => {
    const id = event.target.closest("[data-tour]")?.dataset.tour;
    if (!id || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    show({ id, at: 0 }, true);
  });
  const link = new URLSearchParams(location.search);
  if (link.has("tour") && !link.has("tab")) show({ id: link.get("tour"), at: 0 }, true);
  else show(link.has("tab") ? remembered() : null);
}
