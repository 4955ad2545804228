// Two replays side by side, over a timeline. An episode with no arms is the blind game: the visitor chooses.
import { choiceForm, offsetInWords } from "./fixbench-choice.js";
import { aloneAt, duration, film, repairedAt } from "./fixbench-film.js";
import { stage } from "./fixbench-stage.js";
import { timeline } from "./fixbench-timeline.js";

const FRAMES_A_SECOND = 4;
const [NEUTRAL, YOURS] = ["#8A919E", "#AA4499"];
const LARGEST_SEED = 2 ** 31 - 1;

export default function mount(element, host) {
  const { make } = host;
  const part = (name, ...children) => make("div", { class: `fixbench-${name}` }, ...children);
  const button = (text, onclick, more = {}) => make("button", { class: "lp-button", type: "button", onclick, ...more }, text);
  const group = (name, label) => make("div", { class: `lp-controls fixbench-${name}`, role: "group", "aria-label": label });

  function screen() {
    const [canvas, inset] = [make("canvas", { role: "img" }), make("canvas", { class: "fixbench-inset", role: "img" })];
    const [title, badge, note] = [make("strong"), part("badge"), part("note")];
    const node = part("screen", title, part("picture", canvas, inset, badge), note);
    return { node, canvas, inset, title, badge, note, paint: stage(canvas) };
  }

  const [left, right, line] = [screen(), screen(), timeline(make)];
  const [picker, judges, told, foot] = [group("episodes", "Episode"), group("judges", "Judge"), part("told"), part("foot")];
  const play = button("Play", () => (request ? pause() : start()));
  const scrubber = make("input", { type: "range", min: 0, step: 0.25, "aria-label": "Playback", oninput: () => seek(scrubber.valueAsNumber) });
  const above = button("From above", () => {
    above.setAttribute("aria-pressed", above.getAttribute("aria-pressed") !== "true");
    draw();
  }, { "aria-pressed": false });
  const transport = make("div", { class: "lp-controls fixbench-transport" }, play, scrubber, above);
  element.append(make("div", { class: "fixbench" }, picker, told, part("screens", left.node, right.node), judges, transport, line.node, foot));

  let [data, episode, arm, sheet, form, time, request] = [null, null, null, null, null, 0, null];

  function unpacked(raw) {
    const read = (shot) => film(shot, data.scene, host.unpack);
    const arms = raw.arms?.map((one) => (one.repair ? { ...one, film: read(one.film), retraced: read({ poses: one.retraced }) } : one));
    return { ...raw, alone: read(raw.alone), arms };
  }

  function paint(target, shot, result) {
    const view = above.getAttribute("aria-pressed") === "true" ? "above" : "front";
    target.paint({ ...shot, scene: data.scene, plate: episode.plate, view, dark: host.dark() });
    const { tile, columns } = data.sheet;
    target.inset.hidden = !sheet;
    Object.assign(target.inset, { width: tile, height: tile });
    if (sheet) target.inset.getContext("2d").drawImage(sheet, -(shot.tile % columns) * tile, -Math.floor(shot.tile / columns) * tile);
    const state = shot.ended && result !== undefined ? (result ? "good" : "bad") : "";
    target.badge.dataset.state = state;
    target.badge.textContent = { good: "✓ Succeeds", bad: "✕ Fails" }[state] ?? (shot.doing || `Frame ${Math.floor(shot.frame)}`);
    target.canvas.setAttribute("aria-label", `${target.title.textContent}: ${target.badge.textContent}`);
    target.inset.setAttribute("aria-label", `The robot's camera at frame ${Math.floor(shot.frame)}`);
  }

  function draw() {
    const first = aloneAt(episode.alone, time, NEUTRAL);
    const second = form ? planned() : repairedAt(episode.alone, arm, time, NEUTRAL);
    paint(left, first, episode.success);
    paint(right, second, arm.success);
    line.move(first, form ? first : second);
    scrubber.value = time;
    scrubber.setAttribute("aria-valuetext", (form ? left : right).badge.textContent);
  }

  function planned() {
    const shot = aloneAt(episode.alone, arm.repair.rollback, NEUTRAL);
    return { ...shot, nudge: { from: shot.pose.slice(0, 3), by: arm.repair.offset, color: YOURS } };
  }

  function pause() {
    cancelAnimationFrame(request);
    request = null;
    play.textContent = "Play";
  }

  function seek(to) {
    pause();
    time = to;
    draw();
  }

  function start() {
    const [from, began] = [time >= Number(scrubber.max) ? 0 : time, performance.now()];
    play.textContent = "Pause";
    (function tick() {
      time = Math.min(from + ((performance.now() - began) / 1000) * FRAMES_A_SECOND, Number(scrubber.max));
      draw();
      if (time < Number(scrubber.max)) request = requestAnimationFrame(tick);
      else pause();
    })();
  }

  function press(row, index) {
    [...row.children].forEach((child, i) => child.setAttribute("aria-pressed", i === index));
  }

  function describe() {
    const { repair, invalid, label } = arm;
    const advice = repair && `Stop at ${repair.stop}, back to ${repair.rollback}, ${offsetInWords(repair.offset, data.scene.delta)}.`;
    right.title.textContent = String(label);
    right.note.textContent = invalid ? `Invalid: ${invalid}.` : advice || "Does not step in.";
    line.show(episode, arm);
  }

  function chooseArm(index) {
    arm = episode.arms[index];
    press(judges, index);
    describe();
    scrubber.max = Math.ceil(4 * duration(episode.alone, arm)) / 4;
    seek(Number(scrubber.max));
  }

  function beginGame() {
    const changed = (frame) => {
      arm = { label: "Where you return to", color: YOURS, repair: form.repair() };
      describe();
      seek(frame ?? time);
    };
    const send = (answer) => host.run({ answer: `${Number(data.seed)}:${answer}`, seed: Number(data.seed) });
    form = choiceForm(make, { last: episode.alone.last, delta: data.scene.delta, changed, send });
    foot.replaceChildren(form.node);
    scrubber.max = episode.alone.last;
    changed(episode.alone.last);
  }

  function chooseEpisode(index) {
    [episode, form] = [unpacked(data.episodes[index]), null];
    press(picker, index);
    told.textContent = `“${episode.instruction}”`;
    left.title.textContent = "Policy alone";
    left.note.textContent = episode.title ? `${episode.title}.` : "";
    const choice = (one, i) => button(`${one.success ? "✓" : "✕"} ${one.label}`, () => chooseArm(i), { "aria-label": `${one.label}: ${one.success ? "succeeds" : "fails"}` });
    judges.replaceChildren(...(episode.arms ?? []).map(choice));
    if (!episode.arms) return beginGame();
    const deal = (text, seed) => button(text, () => host.run({ answer: "", seed: seed % LARGEST_SEED }));
    foot.replaceChildren(...("seed" in data ? [deal("Another run", Number(data.seed) + 1), deal("Try this one again", Number(data.seed))] : []));
    chooseArm(Number(episode.first));
  }

  return {
    async update(next) {
      pause();
      const bitmap = host.source().run && host.file(next.sheet.file).then((bytes) => createImageBitmap(new Blob([bytes])));
      sheet = await Promise.resolve(bitmap).catch(() => null); // the replays need no camera frames
      data = next;
      const several = data.episodes.length > 1 ? data.episodes : [];
      picker.replaceChildren(...several.map(({ title }, index) => button(`${index + 1}. ${title}`, () => chooseEpisode(index), { class: "lp-button lp-small" })));
      chooseEpisode(0);
    },
    retheme: () => episode && draw(),
    destroy: pause,
  };
}
