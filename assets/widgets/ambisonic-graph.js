// The audio graph: AmbiX (W, Y, Z, X) in, two ears out. Python's twin is spatial/binaural.py.
const XYZ = [3, 1, 2]; // the channels that hold x, y and z
const GLIDE_SECONDS = 0.015; // of a gain towards its new value, so that it does not click
const KNEE = 0.89;
const GUARD_RANGE = 4;

export const radians = (degrees) => (degrees * Math.PI) / 180;

export function unitVector(azimuth, elevation) {
  const [theta, phi] = [radians(azimuth), radians(elevation)];
  return [Math.cos(phi) * Math.cos(theta), Math.cos(phi) * Math.sin(theta), Math.sin(phi)];
}

export const anglesOf = ([x, y, z]) => [Math.atan2(y, x), Math.atan2(z, Math.hypot(x, y))].map((angle) => (angle * 180) / Math.PI);

/** The rows of Rᵀ: the head's own front, left and up. */
export const headAxes = (yaw, pitch) => [unitVector(yaw, pitch), unitVector(yaw + 90, 0), unitVector(yaw, pitch + 90)];

/** Passes everything below the knee unchanged, and bends the rest so that nothing reaches full scale. */
function guard(context) {
  const bend = (size) => (size <= KNEE ? size : KNEE + 0.1 * Math.tanh((size - KNEE) / 0.1));
  const curve = Float32Array.from({ length: 2049 }, (_, index) => {
    const value = (index / 1024 - 1) * GUARD_RANGE;
    return Math.sign(value) * bend(Math.abs(value));
  });
  return new WaveShaperNode(context, { curve });
}

/** `filters` is flat, of shape (2 ears, 4 channels, taps). */
export function binauralGraph(context, filters) {
  const taps = filters.length / 8;
  const input = new ChannelSplitterNode(context, { numberOfOutputs: 4 });
  const level = new GainNode(context, { gain: 1 / GUARD_RANGE });
  const output = level.connect(guard(context));
  const convolvers = [0, 1, 2, 3].map((channel) => {
    const buffer = new AudioBuffer({ numberOfChannels: 2, length: taps, sampleRate: context.sampleRate });
    for (const ear of [0, 1]) buffer.copyToChannel(filters.slice((4 * ear + channel) * taps, (4 * ear + channel + 1) * taps), ear);
    const convolver = new ConvolverNode(context, { buffer, disableNormalization: true });
    convolver.connect(level);
    return convolver;
  });
  input.connect(convolvers[0], 0);
  const turns = XYZ.map((to) =>
    XYZ.map((from) => {
      const node = new GainNode(context, { gain: Number(to === from) });
      input.connect(node, from).connect(convolvers[to]);
      return node.gain;
    }),
  );

  function set(parameter, value, glide) {
    parameter.cancelScheduledValues(context.currentTime);
    if (glide) parameter.setTargetAtTime(value, context.currentTime, GLIDE_SECONDS);
    else parameter.setValueAtTime(value, context.currentTime);
  }

  return {
    input,
    output,
    face(yaw, pitch, glide = false) {
      headAxes(yaw, pitch).forEach((axis, row) => axis.forEach((value, column) => set(turns[row][column], value, glide)));
    },
    setGain: (gain, glide = false) => set(level.gain, gain / GUARD_RANGE, glide),
  };
}
