// Draws the sphere around the listener: through their eyes, or flat as a 360° map. It needs no WebGL.
import { directionAt, wrap } from "./ambisonic-clip.js";
import { anglesOf, headAxes, radians, unitVector } from "./ambisonic-graph.js";

export const FIELD_OF_VIEW = 110; // degrees, from left to right
const REACH = Math.tan(radians(FIELD_OF_VIEW / 2));
const MOST_COLUMNS = 800; // of the picture in the first-person view
const GLOW_COLUMNS = 120;
const PLACES = [["front", 0, 0], ["left", 90, 0], ["behind", 180, 0], ["behind", -180, 0], ["right", -90, 0], ["above", 0, 90], ["below", 0, -90]];
const HEAT = [[120, 28, 160], [226, 60, 90], [252, 150, 30], [255, 244, 170]];
const GLOW = Uint8ClampedArray.from({ length: 4 * 256 }, (_, at) => {
  const [share, channel] = [(at >> 2) / 255, at % 4];
  if (channel === 3) return 255 * Math.min(Math.max(share - 0.1, 0) * 1.8, 0.85);
  const low = Math.min(Math.floor(share * 3), 2);
  return HEAT[low][channel] + (share * 3 - low) * (HEAT[low + 1][channel] - HEAT[low][channel]);
});
const range = (from, to, step) => Array.from({ length: Math.round((to - from) / step) + 1 }, (_, index) => from + index * step);
const GRID = [
  ...range(-150, 180, 30).map((azimuth) => range(-90, 90, 5).map((elevation) => [azimuth, elevation])),
  ...range(-60, 60, 30).map((elevation) => range(-180, 180, 5).map((azimuth) => [azimuth, elevation])),
];
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const scratch = () => document.createElement("canvas").getContext("2d");

// A lens maps a place (u, v) in the picture, each from 0 to 1, to a direction and back.
const mapLens = {
  key: "map",
  ray: (u, v) => unitVector(180 - 360 * u, 90 - 180 * v),
  place: (azimuth, elevation) => [0.5 - azimuth / 360, 0.5 - elevation / 180],
};

function eyeLens(yaw, pitch, aspect) {
  const [front, left, up] = headAxes(yaw, pitch);
  return {
    key: `${yaw} ${pitch} ${aspect}`,
    ray(u, v) {
      const [a, b] = [(1 - 2 * u) * REACH, ((1 - 2 * v) * REACH) / aspect];
      const size = Math.sqrt(1 + a * a + b * b);
      return [(front[0] + a * left[0] + b * up[0]) / size, (front[1] + a * left[1] + b * up[1]) / size, (front[2] + b * up[2]) / size];
    },
    place(azimuth, elevation) {
      const ray = unitVector(azimuth, elevation);
      const depth = dot(ray, front) * 2 * REACH;
      return depth > 0.3 ? [0.5 - dot(ray, left) / depth, 0.5 - (aspect * dot(ray, up)) / depth] : null;
    },
  };
}

/** Resamples a panorama for the first-person view. Yaw only shifts columns, so the table outlives it. */
class Projector {
  context = scratch();

  table(width, height, pitch) {
    if (this.key === `${width} ${height} ${pitch}`) return;
    this.key = `${width} ${height} ${pitch}`;
    this.image = new ImageData(width, height);
    Object.assign(this.context.canvas, { width, height });
    this.places = new Float32Array(2 * width * height);
    const [sine, cosine] = [Math.sin(radians(pitch)), Math.cos(radians(pitch))];
    for (let row = 0; row < height; row++) {
      const b = ((height - 2 * row - 1) / width) * REACH;
      const [x, z] = [cosine - b * sine, sine + b * cosine];
      for (let column = 0; column < width / 2; column++) {
        const y = ((width - 2 * column - 1) / width) * REACH;
        const [turn, drop] = [Math.atan2(y, x) / (2 * Math.PI), 0.5 - Math.atan(z / Math.sqrt(x * x + y * y)) / Math.PI];
        const [left, right] = [2 * (row * width + column), 2 * (row * width + width - 1 - column)];
        this.places[left] = -turn;
        this.places[right] = turn;
        this.places[left + 1] = this.places[right + 1] = drop;
      }
    }
  }

  project(pixels, width, height, yaw, pitch) {
    if (this.pixels === pixels && this.yaw === yaw && this.key === `${width} ${height} ${pitch}`) return this.context.canvas;
    Object.assign(this, { pixels, yaw }).table(width, height, pitch);
    const [source, target, { places }] = [new Uint32Array(pixels.data.buffer), new Uint32Array(this.image.data.buffer), this];
    const [columns, rows, shift] = [pixels.width, pixels.height, 2.5 - yaw / 360];
    // Two colours at a time, eight bits apart: the share is from 0 to 256.
    const mix = (a, b, share) =>
      ((((a & 0xff00ff) * (256 - share) + (b & 0xff00ff) * share) >>> 8) & 0xff00ff) | ((((a & 0xff00) * (256 - share) + (b & 0xff00) * share) >>> 8) & 0xff00);
    for (let at = 0; at < target.length; at++) {
      const u = ((places[2 * at] + shift) * columns - 0.5) * 256 | 0;
      const v = Math.max((places[2 * at + 1] * rows - 0.5) * 256, 0) | 0;
      const left = (u >> 8) % columns;
      const right = left + 1 === columns ? 0 : left + 1;
      const top = (v >> 8) * columns;
      const bottom = Math.min((v >> 8) + 1, rows - 1) * columns;
      target[at] = 0xff000000 | mix(mix(source[top + left], source[top + right], u & 255), mix(source[bottom + left], source[bottom + right], u & 255), v & 255);
    }
    this.context.putImageData(this.image, 0, 0);
    return this.context.canvas;
  }
}

/** Size a canvas for the screen, and return its pen, which then draws in CSS pixels. */
export function penOf(canvas) {
  const [width, height, density] = [canvas.clientWidth, canvas.clientHeight, Math.min(devicePixelRatio, 2)];
  const size = { width: Math.round(width * density), height: Math.round(height * density) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const pen = canvas.getContext("2d");
  pen.setTransform(density, 0, 0, density, 0, 0);
  pen.clearRect(0, 0, width, height);
  return Object.assign(pen, { width, height, font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle", lineJoin: "round" });
}

function stroke(pen, color, lineWidth, dashed = false) {
  Object.assign(pen, { strokeStyle: color, lineWidth }).setLineDash(dashed ? [5, 4] : []);
  pen.stroke();
  pen.setLineDash([]);
}

function label(pen, text, x, y) {
  const half = pen.measureText(text).width / 2 + 4;
  const at = [Math.min(Math.max(x, half), pen.width - half), Math.min(Math.max(y, 10), pen.height - 10)];
  Object.assign(pen, { strokeStyle: "rgba(8,12,22,0.75)", lineWidth: 3, fillStyle: "#fff" }).strokeText(text, ...at);
  pen.fillText(text, ...at);
}

/** Add lines through directions to the pen's path, with breaks at gaps and at the map's seam. */
function trace(pen, lens, directions) {
  let last = null;
  for (const direction of directions) {
    const place = lens.place(...direction);
    if (place) pen[last && Math.abs(place[0] - last[0]) < 0.5 ? "lineTo" : "moveTo"](place[0] * pen.width, place[1] * pen.height);
    last = place;
  }
}

export class Stage {
  projector = new Projector();
  glow = scratch();

  /** `scene` has {flat, yaw, pitch, time, scenery, energy, tracks, showGlow}. */
  draw(canvas, scene) {
    const pen = penOf(canvas);
    const { flat, yaw, pitch, scenery } = scene;
    const small = pen.width < 220;
    const lens = flat ? mapLens : eyeLens(yaw, pitch, pen.width / pen.height);
    if (!pen.width || !pen.height) return;
    if (scenery.pixels) {
      const columns = Math.min(Math.round(pen.width), MOST_COLUMNS);
      const rows = Math.max(Math.round((columns * pen.height) / pen.width), 1);
      pen.drawImage(flat ? scenery.context.canvas : this.projector.project(scenery.pixels, columns, rows, yaw, pitch), 0, 0, pen.width, pen.height);
      pen.fillStyle = "rgba(8,12,22,0.2)"; // so that the glow shows against a pale sky
      if (scene.showGlow) pen.fillRect(0, 0, pen.width, pen.height);
    }
    if (scene.showGlow) this.drawGlow(pen, lens, scene.energy, scenery.pixels ? (scene.overall ? 0.55 : 0.65) : 1, small ? GLOW_COLUMNS / 2 : GLOW_COLUMNS);
    if (!scenery.pixels) {
      pen.beginPath();
      for (const line of GRID) trace(pen, lens, line);
      stroke(pen, "rgba(190,205,235,0.22)", 1);
    }
    if (flat) this.drawGaze(pen, yaw, pitch, scene.aspect);
    if (!small) this.drawPlaces(pen, lens, flat);
    for (const track of scene.tracks) this.drawMarker(pen, lens, track, scene, small);
  }

  drawGlow(pen, lens, energy, opacity, columns) {
    const rows = Math.max(Math.round((columns * pen.height) / pen.width), 1);
    const image = new ImageData(columns, rows);
    const [target, colors] = [new Uint32Array(image.data.buffer), new Uint32Array(GLOW.buffer)];
    if (this.raysKey !== `${columns} ${rows} ${lens.key}`) {
      this.raysKey = `${columns} ${rows} ${lens.key}`;
      this.rays = Array.from(target, (_, at) => lens.ray(((at % columns) + 0.5) / columns, (Math.floor(at / columns) + 0.5) / rows));
    }
    this.rays.forEach((ray, at) => (target[at] = colors[Math.min(Math.max(energy.at(ray[0], ray[1], ray[2]) * 255, 0), 255) | 0]));
    if (this.glow.canvas.width !== columns || this.glow.canvas.height !== rows) Object.assign(this.glow.canvas, { width: columns, height: rows });
    this.glow.putImageData(image, 0, 0);
    pen.globalAlpha = opacity;
    pen.drawImage(this.glow.canvas, 0, 0, pen.width, pen.height);
    pen.globalAlpha = 1;
  }

  /** On the map: the outline of what the first-person view shows, and a cross where the nose points. */
  drawGaze(pen, yaw, pitch, aspect) {
    const eye = eyeLens(yaw, pitch, aspect);
    const steps = range(0, 1, 1 / 24);
    const edge = [...steps.map((s) => [s, 0]), ...steps.map((s) => [1, s]), ...steps.map((s) => [1 - s, 1]), ...steps.map((s) => [0, 1 - s])];
    const [u, v] = mapLens.place(wrap(yaw), pitch);
    const [x, y, arm] = [u * pen.width, v * pen.height, pen.width < 220 ? 3 : 7];
    pen.beginPath();
    trace(pen, mapLens, edge.map((place) => anglesOf(eye.ray(...place))));
    pen.moveTo(x - arm, y), pen.lineTo(x + arm, y), pen.moveTo(x, y - arm), pen.lineTo(x, y + arm);
    stroke(pen, "rgba(8,12,22,0.45)", 3);
    stroke(pen, "rgba(255,255,255,0.9)", 1.2);
  }

  drawPlaces(pen, lens, flat) {
    for (const [name, azimuth, elevation] of PLACES) {
      const place = lens.place(azimuth, elevation);
      if (!place?.every((value) => value >= 0 && value <= 1)) continue;
      label(pen, name, place[0] * pen.width, place[1] * pen.height + (flat && !elevation ? 17 : 0));
    }
  }

  /** A ring where a track is now, or an arrow at the edge that points the way to turn. */
  drawMarker(pen, lens, track, { time, yaw, pitch, overall }, small) {
    const direction = !overall && directionAt(track, time);
    if (!direction) return;
    const place = lens.place(wrap(direction[0]), direction[1]);
    pen.beginPath();
    if (place?.every((value) => value >= 0 && value <= 1)) {
      const radius = (small ? 4 : pen.width / 50 + 4) * (track.dashed ? 1.5 : 1);
      pen.arc(place[0] * pen.width, place[1] * pen.height, radius, 0, 2 * Math.PI);
      stroke(pen, "rgba(255,255,255,0.9)", small ? 3 : 5, track.dashed);
      stroke(pen, track.color, small ? 1.5 : 3, track.dashed);
      return;
    }
    if (small) return;
    const [across, down] = [-wrap(direction[0] - yaw) / pen.width, (pitch - direction[1]) / pen.height / 2];
    const [reach, angle] = [0.5 / Math.max(Math.abs(across), Math.abs(down), 1e-9), Math.atan2(down * pen.height, across * pen.width)];
    const [x, y] = [pen.width / 2 + across * reach * (pen.width - 28), pen.height / 2 + down * reach * (pen.height - 28)];
    for (const corner of [0, 2.4, -2.4]) pen.lineTo(x + 10 * Math.cos(angle + corner), y + 10 * Math.sin(angle + corner));
    pen.closePath();
    stroke(pen, "#fff", 3);
    pen.fillStyle = track.color;
    pen.fill();
  }
}

/** The listener from above, with the front of the scene at the top and the sound's energy as a ring. */
export function drawCompass(canvas, { yaw, energy }) {
  const pen = penOf(canvas);
  const radius = pen.width / 2;
  if (radius < 12) return;
  const onScreen = (azimuth) => -radians(azimuth) - Math.PI / 2;
  pen.translate(radius, radius);
  for (const azimuth of range(0, 354, 6)) {
    const share = Math.max(...range(-60, 60, 15).map((elevation) => energy.at(...unitVector(azimuth, elevation))));
    const [red, green, blue, alpha] = GLOW.subarray(4 * Math.round(Math.min(Math.max(share, 0), 1) * 255));
    pen.beginPath();
    pen.arc(0, 0, radius * 0.86, onScreen(azimuth + 3.2), onScreen(azimuth - 3.2));
    stroke(pen, `rgba(${red},${green},${blue},${alpha / 217})`, radius * 0.2);
  }
  pen.rotate(-radians(yaw));
  const fill = (color, shape) => (pen.beginPath(), shape(), (pen.fillStyle = color), pen.fill());
  fill("rgba(255,255,255,0.2)", () => (pen.moveTo(0, 0), pen.arc(0, 0, radius * 0.74, onScreen(FIELD_OF_VIEW / 2), onScreen(-FIELD_OF_VIEW / 2))));
  const head = radius * 0.27;
  fill("#fff", () => (pen.arc(0, 0, head, -1.1, Math.PI + 1.1), pen.lineTo(0, -1.45 * head)));
  for (const side of [-1, 1]) fill("#62b8ec", () => pen.ellipse(side * 1.1 * head, 0, 0.3 * head, 0.5 * head, 0, 0, 2 * Math.PI));
}
