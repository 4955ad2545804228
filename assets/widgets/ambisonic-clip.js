// A clip's samples, as far as they have arrived, and the checks on data that may come from any run file.
const MOST_SAMPLES = 250_000_000;
const MOST_TAPS = 4096;
const STEP_SECONDS = 0.02; // of the envelope
const LOUDEST_RMS = 0.25;

export const clamp = (value, low, high) => Math.min(Math.max(Number(value) || 0, low), high);
const color = (value) => (/^#[0-9a-f]{6}$/i.test(value) ? value : "#8A919E");
const finite = (values) => values.map((value) => (Number.isFinite(value) ? value : 0));

/** The widget's data, with every value of the expected type and within its range. */
export function checked(data, unpack) {
  const { rate, samples } = data;
  const filters = finite(Float32Array.from(unpack(data.filters)));
  const within = (value, low, high) => Number.isInteger(value) && value >= low && value <= high;
  if (!within(rate, 8000, 192000) || !within(samples, 1, MOST_SAMPLES) || !within(filters.length / 8, 1, MOST_TAPS)) {
    throw new Error("its sample rate, length or filters are out of range");
  }
  const name = (value) => (value ? String(value) : null);
  return {
    id: String(data.clip), rate, samples, filters, head: String(data.head),
    audio: name(data.audio), video: name(data.video), picture: name(data.picture),
    scale: clamp(data.scale ?? 1, 0, 1e12), gain: clamp(data.gain ?? 1, 0, 100),
    tracks: (data.tracks ?? []).slice(0, 2000).map((track) => ({
      label: String(track.label), color: color(track.color), dashed: Boolean(track.dashed), points: unpack(track.points),
    })),
    events: (data.events ?? []).slice(0, 2000).map((event) => ({
      start: clamp(event.start, 0, samples / rate), end: clamp(event.end, 0, samples / rate), text: String(event.text), color: color(event.color),
    })),
  };
}

/** A track's [azimuth, elevation] at a time, or null in a gap. `points` holds rows of time, azimuth, elevation. */
export function directionAt({ points }, time) {
  const last = points.length / 3 - 1;
  if (last < 0) return null;
  let [low, high] = [0, last];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (points[3 * middle] <= time) low = middle;
    else high = middle;
  }
  const step = Math.max(points[3 * high] - points[3 * low], 0.05);
  const share = (time - points[3 * low]) / step;
  if (!(share > -0.6 && share < 1.6)) return null;
  const [from, to] = [low, high].map((row) => [points[3 * row + 1], points[3 * row + 2]]);
  const known = (pair) => pair.every(Number.isFinite);
  if (!known(from) || !known(to)) return [share < 0.5 ? from : to].find(known) ?? null;
  const part = clamp(share, 0, 1);
  return [wrap(from[0] + part * wrap(to[0] - from[0])), from[1] + part * (to[1] - from[1])];
}

export const wrap = (degrees) => degrees - 360 * Math.round(degrees / 360);

export class Clip {
  constructor(rate, length) {
    Object.assign(this, { rate, length, filled: 0, channels: null, step: Math.round(rate * STEP_SECONDS) });
    this.forgetLevels();
  }

  get seconds() {
    return this.length / this.rate;
  }

  /** Add samples of shape (4, n), flat. */
  append(values, scale) {
    const size = Math.floor(values.length / 4);
    const count = Math.min(size, this.length - this.filled);
    this.channels ??= [0, 1, 2, 3].map(() => new Float32Array(this.length));
    this.channels.forEach((channel, index) => {
      for (let at = 0; at < count; at++) channel[this.filled + at] = values[index * size + at] * scale || 0;
    });
    this.measure(this.filled, (this.filled += count));
  }

  /** Take the whole clip from a file, in place of what has been streamed. */
  async load(bytes, scale) {
    const decoder = new OfflineAudioContext(1, 1, this.rate); // at the clip's rate, so that nothing is resampled
    const buffer = await decoder.decodeAudioData(bytes).catch(() => null);
    if (buffer?.numberOfChannels !== 4) throw new Error("this browser cannot decode its sound as four channels");
    this.channels = [0, 1, 2, 3].map((index) => buffer.getChannelData(index));
    for (const channel of this.channels) for (let at = 0; at < channel.length; at++) channel[at] = channel[at] * scale || 0;
    this.length = this.filled = buffer.length;
    this.forgetLevels();
    this.measure(0, this.length);
  }

  forgetLevels() {
    const steps = Math.ceil(this.length / this.step);
    this.peaks = new Float32Array(steps); // of W
    this.powers = new Float32Array(steps); // ½·mean(W² + X² + Y² + Z²)
    this.peak = this.power = 0;
  }

  measure(from, to) {
    const [w, y, z, x] = this.channels;
    for (let step = Math.floor(from / this.step); step * this.step < to; step++) {
      let [peak, sum] = [0, 0];
      for (let at = step * this.step, end = Math.min(at + this.step, to); at < end; at++) {
        peak = Math.max(peak, Math.abs(w[at]));
        sum += w[at] * w[at] + y[at] * y[at] + z[at] * z[at] + x[at] * x[at];
      }
      this.peaks[step] = peak;
      this.powers[step] = sum / (2 * this.step);
      this.peak = Math.max(this.peak, peak);
      this.power = Math.max(this.power, this.powers[step]);
    }
  }

  /** The most gain that is not painful, whatever a stream or a run file asks for. */
  safeGain(filters) {
    let [sum, loudest] = [0, 0];
    this.powers.forEach((power, step) => (loudest = Math.max(loudest, (sum += power - (this.powers[step - 20] ?? 0)) / 20)));
    const filterPower = filters.reduce((total, tap) => total + tap * tap, 0) / 2;
    return LOUDEST_RMS / Math.sqrt(Math.max(loudest * filterPower, 1e-30)) || 0;
  }
}
