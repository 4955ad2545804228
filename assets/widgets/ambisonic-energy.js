// Where the sound comes from: an MVDR map, P(u) = 1 / (aᵀ (C + εI)⁻¹ a) with a = (1, y, z, x).
import { unitVector } from "./ambisonic-graph.js";

const WINDOW_SECONDS = 0.14;
const LOADING = 0.04; // ε as a share of C's trace; it sets the glow's width
const RANGE_DB = 45;
const OVERVIEW_WINDOWS = 32;
const PROBES = Array.from({ length: 600 }, (_, index) => unitVector(index * 137.5078, (Math.asin(1 - (2 * index + 1) / 600) * 180) / Math.PI));

/** The covariance C (4×4) of the channels in a Hann window around `time`, without their offsets. */
function covariance({ channels, rate, filled }, time) {
  const half = (WINDOW_SECONDS * rate) / 2;
  const [sums, means, values] = [new Float64Array(16), new Float64Array(4), new Float64Array(4)];
  const stride = Math.ceil(rate / 24000);
  let total = 1e-9;
  for (let at = Math.max(Math.ceil(time * rate - half), 0); at < Math.min(time * rate + half, filled); at += stride) {
    const weight = 1 + Math.cos((Math.PI * (at - time * rate)) / half);
    total += weight;
    for (let i = 0; i < 4; i++) {
      means[i] += weight * (values[i] = channels[i][at]);
      for (let j = 0; j <= i; j++) sums[4 * i + j] += weight * values[i] * values[j];
    }
  }
  const entry = (i, j) => sums[4 * Math.max(i, j) + Math.min(i, j)] / total - (means[i] * means[j]) / total ** 2;
  return [0, 1, 2, 3].map((i) => [0, 1, 2, 3].map((j) => entry(i, j)));
}

/** Gauss-Jordan without pivoting, which a positive definite matrix does not need. */
function inverse(matrix) {
  const rows = matrix.map((row, i) => [...row, ...row.map((_, j) => Number(i === j))]);
  rows.forEach((_, i) => {
    rows[i] = rows[i].map((value) => value / rows[i][i]);
    rows.forEach((row, k) => k !== i && (rows[k] = row.map((value, j) => value - row[i] * rows[i][j])));
  });
  return rows.map((row) => row.slice(4));
}

/** The sound at one time: {at(x, y, z) from 0 to 1, peak: a direction or null, levels: each channel's RMS}. */
export function energyAt(clip, time) {
  const c = covariance(clip, time);
  const levels = c.map((row, i) => Math.sqrt(Math.max(row[i], 0)));
  const trace = c[0][0] + c[1][1] + c[2][2] + c[3][3];
  const loudness = Math.min(1 + (10 * Math.log10(trace / 2 / clip.power)) / RANGE_DB, 1);
  if (!(loudness > 0)) return { at: () => 0, peak: null, levels };
  const q = inverse(c.map((row, i) => row.map((value, j) => value / trace + (i === j) * LOADING)));
  const [[ww, wy, wz, wx], [, yy, yz, yx], [, , zz, zx], [, , , xx]] = q;
  const power = (x, y, z) => 1 / (ww + y * (2 * wy + yy * y + 2 * yz * z + 2 * yx * x) + z * (2 * wz + zz * z + 2 * zx * x) + x * (2 * wx + xx * x));
  const powers = PROBES.map((probe) => power(...probe));
  const [least, most] = [Math.min(...powers), Math.max(...powers)];
  const contrast = 1 - least / most; // a diffuse field has no peak worth a glow
  const scale = (Math.sqrt(loudness) * contrast) / (most - least + 1e-12);
  const peak = contrast > 0.5 && loudness > 0.15 ? climb(power, PROBES[powers.indexOf(most)]) : null;
  return { at: (x, y, z) => (power(x, y, z) - least) * scale, peak, levels };
}

/** The top of the hill on which `start` lies, to a fraction of a degree. */
function climb(power, start) {
  let best = start;
  for (let step = 0.08; step > 0.001; step *= 0.7) {
    for (let move = 0; move < 6; move++) {
      const moved = best.map((value, axis) => value + (axis === move % 3) * (move < 3 ? step : -step));
      const tried = moved.map((value) => value / Math.hypot(...moved));
      if (power(...tried) > power(...best)) best = tried;
    }
  }
  return best;
}

/** Everywhere that the clip sounds: the maximum over the loudest moment of each of its parts. */
export function energyOverall(clip) {
  const steps = Math.ceil(clip.filled / clip.step);
  const size = Math.ceil(steps / OVERVIEW_WINDOWS);
  const grid = new Float32Array(181 * 91);
  const rays = Array.from(grid, (_, index) => unitVector((index % 181) * 2 - 180, Math.floor(index / 181) * 2 - 90));
  for (let first = 0; first < steps; first += size) {
    const part = clip.powers.subarray(first, first + size);
    const { at } = energyAt(clip, ((first + part.indexOf(Math.max(...part)) + 0.5) * clip.step) / clip.rate);
    rays.forEach((ray, index) => (grid[index] = Math.max(grid[index], at(ray[0], ray[1], ray[2]))));
  }
  function at(x, y, z) {
    const [u, v] = [(Math.atan2(y, x) / Math.PI + 1) * 89.999, (Math.asin(Math.min(Math.max(z, -1), 1)) / Math.PI + 0.5) * 89.999];
    const [index, a, b] = [181 * Math.floor(v) + Math.floor(u), u % 1, v % 1];
    return (1 - b) * ((1 - a) * grid[index] + a * grid[index + 1]) + b * ((1 - a) * grid[index + 181] + a * grid[index + 182]);
  }
  return { at, peak: null, levels: [0, 0, 0, 0] };
}
