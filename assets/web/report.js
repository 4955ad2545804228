// Draws an experiment's result: progress, verdicts, views, the pinned run, and what to take away.
import { address, getJson, make, newestOnly } from "./page.js";
import { viewGrid } from "./views.js";

function claimCard(claim) {
  const verdict = make("span", { class: `lp-verdict lp-${claim.verdict}` }, claim.verdict);
  const reason = claim.reason && make("p", { class: "lp-reason" }, claim.reason);
  return make("div", { class: "lp-claim" }, verdict, make("div", {}, make("strong", {}, claim.claim), make("p", {}, claim.evidence), reason));
}

const statTile = ({ label, value, detail }) =>
  make("div", { class: "lp-stat" }, make("span", {}, label), make("strong", {}, value), make("small", {}, detail));

export const notesOf = ({ notes }) => notes.length > 0 && make("ul", { class: "lp-notes" }, notes.map((note) => make("li", {}, note)));

export function findings(report) {
  return [
    report.summary && make("p", { class: "lp-summary" }, report.summary),
    ...report.claims.map(claimCard),
    report.stats.length > 0 && make("div", { class: "lp-stats" }, report.stats.map(statTile)),
  ];
}

function copyRow(label, text) {
  const code = make("code", {}, text);
  const button = make("button", { class: "lp-button lp-small", "aria-label": `Copy the ${label.toLowerCase()}` }, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code); // ready for Ctrl-C where the clipboard is out of reach
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Press Ctrl-C";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  };
  return make("div", { class: `lp-copy lp-${label.toLowerCase()}` }, make("span", {}, label), code, button);
}

function takeAway(run) {
  const download = (path, label, name = label) => make("a", { class: "lp-button", href: address(`runs/${run.key}/${path}`), download: name }, label);
  return make(
    "section",
    { class: "lp-card lp-take-away" },
    make("h4", {}, "Take it away"),
    make("div", { class: "lp-controls" }, download("run.zip", "Run file", `${run.name}.zip`), run.files.map((name) => download(`files/${name}`, name))),
    copyRow("Link", `${location.origin}${location.pathname}?${run.query}`),
    copyRow("Command", run.command),
    run.has_uploads && make("p", { class: "lp-caption" }, "The link restores the settings. It carries none of your files."),
  );
}

/** Each view, with its pinned twin before it when there is one. */
function entriesOf(report, run, pinned) {
  return report.views.flatMap((view) => {
    const twin = pinned?.views.find((other) => other.id === view.id && other.kind === view.kind);
    if (!twin) return [{ view, run, wide: view.wide || Boolean(pinned) }];
    const wide = view.kind === "table";
    return [{ view: twin, run: pinned, badge: "Pinned", wide }, { view, run, badge: "This run", wide }];
  });
}

const fill = (element, children) => element.replaceChildren(...children.filter(Boolean));

/**
 * Returns show(state), where state is {run, pinned: shelf keys; partial: a report; progress; notice}.
 * `actions` has togglePin() and setSettings(values, andRun), and may have a pinnedHint.
 */
export function mountReport(root, actions) {
  const part = (name, attributes) => make("div", { class: `lp-${name}`, ...attributes });
  const bar = make("progress", { max: 1, "aria-label": "Progress" });
  const message = make("span");
  const status = make("div", { class: "lp-status", hidden: true }, bar, message);
  const [notice, origin, top] = [part("notices", { "aria-live": "polite" }), part("origin"), part("findings")];
  const [changes, views, bottom] = [part("views lp-changes"), part("views"), part("bottom")];
  root.append(status, notice, origin, top, changes, views, bottom);
  const showChanges = viewGrid(changes);
  const showViews = viewGrid(views, actions.setSettings);

  let fetched = new Map();
  async function fetchAll(paths) {
    fetched = new Map(paths.filter(Boolean).map((path) => [path, fetched.get(path) ?? getJson(path)]));
    return Promise.all(paths.map((path) => path && fetched.get(path)));
  }

  function showNotice(shown) {
    if (notice.textContent === (shown?.text ?? "")) return;
    fill(notice, [shown && make("p", { class: `lp-notice lp-${shown.kind}`, role: shown.kind === "error" ? "alert" : null }, shown.text)]);
    if (shown?.kind === "error") notice.scrollIntoView({ block: "nearest" });
  }

  function originRow(run, state) {
    const label = !state.pinned ? "Pin to compare" : state.pinned === state.run ? (actions.pinnedHint ?? "Pinned: now run another") : "Unpin";
    return [
      make("span", { class: `lp-badge ${run.badge === "Your run" ? "lp-fresh" : ""}` }, run.badge),
      make("span", {}, run.origin),
      make("button", { class: "lp-button lp-small", "aria-pressed": Boolean(state.pinned), onclick: actions.togglePin }, label),
    ];
  }

  async function draw(state) {
    const comparing = state.pinned && (state.partial || state.pinned !== state.run);
    const [run, pinned, differences] = await fetchAll([
      !state.partial && state.run && `runs/${state.run}/page.json`,
      comparing && `runs/${state.pinned}/page.json`,
      comparing && !state.partial && `runs/${state.run}/against/${state.pinned}`,
    ]);
    const report = state.partial || run;
    if (!report) return fill(top, [make("p", { class: "lp-summary" }, "Press Run to see a result.")]);
    fill(origin, run ? originRow(run, state) : []);
    // What was dropped from the visitor's own file must not be missed.
    const notes = notesOf(report);
    fill(top, [...findings(report), run?.has_uploads && notes]);
    fill(bottom, [!run?.has_uploads && notes, run && takeAway(run)]);
    await showChanges((differences || []).map((view) => ({ view, wide: false })));
    await showViews(entriesOf(report, run || null, pinned || null));
    root.dataset.run = run ? run.key : "partial";
  }

  let drawn = null;
  const drawNewest = newestOnly(async (state) => {
    const json = JSON.stringify([state.run, state.pinned, state.partial]);
    if (json === drawn) return;
    drawn = json;
    await draw(state).catch((error) => {
      drawn = null;
      fetched.clear();
      showNotice({ kind: "error", text: error.message });
    });
  });

  return function show(state) {
    status.hidden = !state.progress;
    bar.value = state.progress?.fraction ?? 0;
    message.textContent = state.progress?.message ?? "";
    root.classList.toggle("lp-outdated", Boolean(state.progress && !state.partial));
    showNotice(state.notice);
    return drawNewest(state);
  };
}
