// The kept batch nearest to a place in the stream, and SaTeen's reasons for one of its pictures.

const fixed = (value) => Number(value).toFixed(2).replace("-", "−");

export function createBatch({ make }) {
  const title = make("p", { class: "shift-title" });
  const tiles = make("div", { class: "shift-tiles" });
  const detail = make("div", { class: "shift-detail" });
  const element = make("div", { class: "shift-batch" }, title, tiles, detail);
  let chosen = 0;
  let shown = { jpeg: null, look: null, sheet: null };

  /** The sheet holds the pictures in its first row, and their disrupted copies in its second. */
  function picture(index, row) {
    const canvas = make("canvas", { role: "img", "aria-label": row ? "The disrupted copy" : "The picture" });
    shown.sheet.then((sheet) => {
      const side = (canvas.width = canvas.height = sheet.height / 2);
      canvas.getContext("2d").drawImage(sheet, -index * side, -row * side);
    }, () => {}); // a damaged sheet leaves the tile blank
    return canvas;
  }

  function explain(run, frame) {
    [...tiles.children].forEach((tile, index) => tile.setAttribute("aria-pressed", index === chosen));
    const [entropy, discrepancy, residual] = frame.measures[chosen];
    const trusted = frame.arms.sateen.trusted[chosen];
    const side = (row, caption) => {
      const bars = frame.classes[chosen].flatMap(([name, ...shares]) => {
        const fill = make("span", {});
        fill.style.width = `${Number(shares[row])}%`;
        return [
          make("span", { class: "shift-class", title: String(name) }, String(name)),
          make("span", { class: "shift-bar" }, fill),
          make("span", {}, `${Number(shares[row])}%`),
        ];
      });
      const body = make("div", { class: "shift-bars" }, make("span", { class: "shift-caption" }, caption), bars);
      return make("div", { class: "shift-side" }, picture(chosen, row), body);
    };
    const score = entropy - run.intra_weight * discrepancy;
    detail.replaceChildren(
      side(0, frame.labels[chosen] ? `p, for this ${frame.labels[chosen]}` : "p, for the picture"),
      side(1, "q, for its copy"),
      make(
        "p",
        { class: "shift-verdict" },
        make("strong", {}, trusted ? "SaTeen trusts it: " : "SaTeen drops it: "),
        `s = H − λ₁D = ${fixed(entropy)} − ${Number(run.intra_weight)} × ${fixed(discrepancy)} = ${fixed(score)}, `,
        `which is ${trusted ? "below" : "not below"} τ = ${fixed(run.threshold)}.`,
        residual === null ? "" : ` It lies ${fixed(residual)} from the trusted subspace.`,
      ),
    );
  }

  function tile(run, frame, arm, index) {
    const { answers, right, trusted } = frame.arms[arm.id];
    const label = frame.labels[index];
    const wrong = label && !right[index];
    const state = trusted[index] ? (wrong ? "wrong" : "right") : arm.learns ? "dropped" : "idle";
    const words = [`Answer ${answers[index]}`, wrong && `truly ${label}`, arm.learns && (trusted[index] ? "trusted" : "dropped")];
    const name = words.filter(Boolean).join(", ");
    const onclick = () => {
      chosen = index;
      explain(run, frame);
    };
    return make(
      "button",
      { class: "shift-tile", type: "button", "data-state": state, title: name, "aria-label": name, onclick },
      picture(index, 0),
      make("span", {}, `${wrong ? "✗ " : ""}${answers[index]}`),
    );
  }

  function show(run, arm, column) {
    const segment = (at) => Math.floor(at / run.perSegment);
    const distance = (frame) => Math.abs(frame.column - column) + (segment(frame.column) === segment(column) ? 0 : run.columns);
    const frame = run.frames.reduce((best, each) => (best && distance(best) <= distance(each) ? best : each), null);
    element.hidden = !frame;
    if (!frame) return;
    const look = JSON.stringify([frame.arms[arm.id], frame.measures, arm.id, run.threshold]);
    if (frame.jpeg === shown.jpeg && look === shown.look) return;
    if (frame.jpeg !== shown.jpeg) {
      const bytes = Uint8Array.from(atob(frame.jpeg), (letter) => letter.charCodeAt(0));
      shown.sheet = createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
    }
    shown = { ...shown, jpeg: frame.jpeg, look };
    chosen = Math.min(chosen, frame.labels.length - 1);
    title.textContent = `From batch ${frame.batch} (${run.segments[segment(frame.column)]}), with the answers of ${arm.label}`;
    tiles.dataset.many = frame.labels.length > 8;
    tiles.replaceChildren(...frame.labels.map((_, index) => tile(run, frame, arm, index)));
    explain(run, frame);
  }

  return { element, show };
}
