// The timeline: direction tracks, events, the waveform as far as it has arrived, and the playhead.
import { wrap } from "./ambisonic-clip.js";
import { penOf } from "./ambisonic-view.js";

export const MARGINS = { left: 48, right: 8 };
const AROUND = { top: 8, height: 76, reach: 180, column: 1, names: ["behind", "left", "front", "right", "behind"] };
const HEIGHT = { top: 102, height: 36, reach: 90, column: 2, names: ["above", "level", "below"] };
const WAVE = { top: 152, height: 28 };
const EVENTS_TOP = 183;
const TICKS = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600];

const rowOf = (lane, degrees) => lane.top + lane.height * (0.5 - degrees / (2 * lane.reach));

function line(pen, color, lineWidth, ...points) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  Object.assign(pen, { strokeStyle: color, lineWidth }).stroke();
}

function drawTrack(pen, lane, { points, color, dashed }, columnOf) {
  let last = null;
  pen.beginPath();
  for (let at = 0; at + 2 < points.length; at += 3) {
    let value = lane === AROUND ? wrap(points[at + 1]) : points[at + 2];
    // Straight behind is both edges of the lane. A track that hovers there keeps to one.
    if (last !== null && Math.abs(value) > 174 && Math.abs(value - last) > 180) value -= 360 * Math.sign(value);
    const place = [columnOf(points[at]), rowOf(lane, value)];
    if (Number.isFinite(value) && (last === null || Math.abs(value - last) > 180)) pen.moveTo(place[0] - 0.01, place[1]);
    if (Number.isFinite(value)) pen.lineTo(...place);
    last = Number.isFinite(value) ? value : null;
  }
  Object.assign(pen, { strokeStyle: color, lineWidth: dashed ? 1.5 : 2.5, lineCap: dashed ? "butt" : "round" }).setLineDash(dashed ? [5, 4] : []);
  pen.stroke();
  pen.setLineDash([]);
}

function drawWave(pen, clip, width, color) {
  pen.fillStyle = color;
  const steps = clip.length / clip.step;
  for (let x = 0; x < (width * clip.filled) / clip.length; x++) {
    const first = Math.floor((x / width) * steps);
    const peak = Math.max(...clip.peaks.subarray(first, Math.max(Math.floor(((x + 1) / width) * steps), first + 1)), 0);
    const size = Math.max((WAVE.height * peak) / (clip.peak || 1), 1);
    pen.fillRect(MARGINS.left + x, WAVE.top + (WAVE.height - size) / 2, 1.2, size);
  }
}

function colors(canvas) {
  const style = getComputedStyle(canvas);
  return Object.fromEntries(["ink", "muted", "line", "soft", "accent"].map((name) => [name, style.getPropertyValue(`--lp-${name}`)]));
}

/** What changes only with the data, the size or the theme. */
export function drawTimeline(canvas, clip, { tracks, events }) {
  const [pen, theme] = [penOf(canvas), colors(canvas)];
  const width = pen.width - MARGINS.left - MARGINS.right;
  const columnOf = (time) => MARGINS.left + (width * time) / clip.seconds;
  const write = (text, x, y, textAlign) => Object.assign(pen, { font: "11px system-ui, sans-serif", fillStyle: theme.muted, textAlign }).fillText(text, x, y);
  for (const lane of [AROUND, HEIGHT, WAVE]) {
    pen.fillStyle = theme.soft;
    pen.fillRect(MARGINS.left, lane.top, (width * clip.filled) / clip.length, lane.height);
    lane.names?.forEach((name, index) => {
      const y = lane.top + (lane.height * index) / (lane.names.length - 1);
      line(pen, theme.line, 1, [MARGINS.left, y], [MARGINS.left + width, y]);
      write(name, MARGINS.left - 6, y, "right");
    });
  }
  write("sound", MARGINS.left - 6, WAVE.top + WAVE.height / 2, "right");
  drawWave(pen, clip, width, theme.muted);
  for (const track of tracks) for (const lane of [AROUND, HEIGHT]) drawTrack(pen, lane, track, columnOf);
  const busyUntil = [0, 0, 0];
  for (const { start, end, color } of events) {
    const row = Math.max(busyUntil.findIndex((time) => time <= start), 0);
    busyUntil[row] = end;
    pen.fillStyle = color;
    pen.fillRect(columnOf(start), EVENTS_TOP + 4 * row, Math.max(columnOf(end) - columnOf(start), 2), 3);
  }
  const tick = TICKS.find((seconds) => (width * seconds) / clip.seconds > 52) ?? clip.seconds;
  for (let count = 0; count * tick <= clip.seconds + 1e-9; count++) {
    const x = columnOf(count * tick);
    write(`${Number((count * tick).toFixed(2))} s`, x > pen.width - 20 ? pen.width : x, pen.height - 7, x > pen.width - 20 ? "right" : "center");
  }
}

/** The playhead, with a dot where the head faces. */
export function drawPlayhead(canvas, share, yaw, pitch) {
  const [pen, theme] = [penOf(canvas), colors(canvas)];
  const x = MARGINS.left + (pen.width - MARGINS.left - MARGINS.right) * share;
  line(pen, theme.ink, 1.5, [x, 2], [x, EVENTS_TOP + 11]);
  pen.fillStyle = theme.ink;
  for (const y of [rowOf(AROUND, wrap(yaw)), rowOf(HEIGHT, pitch)]) {
    pen.beginPath();
    pen.arc(x, y, 3.5, 0, 2 * Math.PI);
    pen.fill();
  }
}
