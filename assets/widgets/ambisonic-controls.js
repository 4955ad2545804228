// The player's elements, and what the pointer and the keys do to them.
import { clamp } from "./ambisonic-clip.js";
import { MARGINS } from "./ambisonic-timeline.js";
import { FIELD_OF_VIEW } from "./ambisonic-view.js";

const METERS = [["W", "W: all directions"], ["Y", "Y: left and right"], ["Z", "Z: above and below"], ["X", "X: front and behind"], ["L", "Left ear"], ["R", "Right ear"]];
const TURNS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** Call `move(event, previous)` while a pointer is down on `element`. `previous` is null at first. */
function onDrag(element, move) {
  let previous = null;
  element.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return;
    element.setPointerCapture(event.pointerId);
    move((previous = event), null);
  };
  element.onpointermove = (event) => {
    if (!previous || !event.isPrimary) return;
    move(event, previous);
    previous = event;
  };
  element.onlostpointercapture = () => (previous = null);
}

function placeIn(element, { clientX, clientY }) {
  const box = element.getBoundingClientRect();
  return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
}

/** `player` has {state, time(), seconds(), face(yaw, pitch), seek(seconds), toggle(), set(changes)}. */
export function buildControls(make, player) {
  const { state } = player;
  const part = (tag, name, attributes = {}, ...children) => make(tag, { ...attributes, class: `ambisonic-${name} ${attributes.class ?? ""}`.trim() }, ...children);
  const button = (name, text, onclick, title) => part("button", name, { class: "lp-button", type: "button", onclick, title }, text);
  const flip = (name) => () => player.set({ [name]: !state[name] });
  const parts = {
    stage: part("canvas", "stage", {
      tabindex: 0, role: "application",
      "aria-label": "The scene around you. Arrow keys turn your head, Home faces front, Space plays, M shows the map.",
    }),
    inset: part("canvas", "inset", { "aria-hidden": true, "data-shortcut": true, title: "The other view. Drag here too." }),
    compass: part("canvas", "compass", { "aria-hidden": true, "data-shortcut": true, title: "You, seen from above" }),
    hint: part("span", "hint"),
    play: button("play", "Play", player.toggle),
    loop: button("loop", "Loop", flip("loop")),
    eyes: button("eyes", "Your view", () => player.set({ flat: false }), "Look through your own eyes"),
    flat: button("flat", "360° map", () => player.set({ flat: true }), "Show the whole sphere, laid flat"),
    showGlow: button("glow", "Energy", flip("showGlow"), "Show where the sound comes from"),
    clock: part("span", "clock"),
    timeline: part("canvas", "lanes", { role: "img", "aria-label": "The sound's direction and level over time" }),
    playhead: part("canvas", "playhead", { tabindex: 0, role: "slider", "aria-label": "Time", "aria-valuemin": 0 }),
    facing: part("span", "facing"),
    loudest: part("span", "loudest"),
    legend: part("div", "legend"),
    status: part("p", "status", { class: "lp-caption" }),
    meters: METERS.map(() => make("i")),
  };
  const volume = make("input", { type: "range", min: 0, max: 1, step: 0.02, value: state.volume, oninput: () => player.set({ volume: Number(volume.value) }) });
  const meters = METERS.map(([letter, title], index) => make("span", { title }, make("b", {}, parts.meters[index]), letter));
  parts.root = part(
    "div", "player", {},
    part("div", "screen", {}, parts.stage, parts.inset, parts.compass, parts.hint),
    part("div", "bar", { class: "lp-controls" }, parts.play, parts.loop, parts.clock, part("label", "volume", {}, "Volume", volume)),
    part("div", "timeline", {}, parts.timeline, parts.playhead),
    parts.legend,
    part(
      "div", "foot", {},
      part("div", "views", { class: "lp-controls" }, parts.eyes, parts.flat, parts.showGlow, button("front", "Face front", () => player.face(0, 0))),
      part("div", "readout", {}, parts.facing, parts.loudest),
      part("div", "meters", { "aria-hidden": true }, meters),
    ),
    parts.status,
  );

  for (const canvas of [parts.stage, parts.inset]) {
    onDrag(canvas, (event, previous) => {
      const [u, v] = placeIn(canvas, event);
      const speed = (1.5 * FIELD_OF_VIEW) / canvas.clientWidth;
      if (state.flat === (canvas === parts.stage)) player.face(180 - 360 * u, 90 - 180 * v);
      else if (previous) player.face(state.yaw + speed * (event.clientX - previous.clientX), state.pitch + speed * (event.clientY - previous.clientY));
    });
  }
  onDrag(parts.compass, (event) => {
    const [u, v] = placeIn(parts.compass, event);
    player.face((Math.atan2(0.5 - u, 0.5 - v) * 180) / Math.PI, state.pitch);
  });
  onDrag(parts.playhead, (event) => {
    const width = parts.playhead.clientWidth;
    const x = placeIn(parts.playhead, event)[0] * width - MARGINS.left;
    player.seek(clamp(x / (width - MARGINS.left - MARGINS.right), 0, 1) * player.seconds());
  });

  const onKeys = (element, actionFor) =>
    element.addEventListener("keydown", (event) => {
      const action = event.key === " " ? player.toggle : actionFor(event);
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      event.stopPropagation();
      action();
    });
  onKeys(parts.stage, ({ key, shiftKey }) => {
    const [turn, step] = [TURNS[key], shiftKey ? 45 : 5];
    if (turn) return () => player.face(state.yaw + step * turn[0], state.pitch + step * turn[1]);
    return { Home: () => player.face(0, 0), m: flip("flat"), M: flip("flat") }[key];
  });
  onKeys(parts.playhead, ({ key }) => {
    const step = Math.min(player.seconds() / 20, 5);
    const jump = { ArrowLeft: -step, ArrowDown: -step, ArrowRight: step, ArrowUp: step, Home: -1e9, End: 1e9 }[key];
    return jump && (() => player.seek(player.time() + jump));
  });
  return parts;
}
