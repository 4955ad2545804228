// The sound of one player: its audio context, graph and transport, which exist only once it has been played.
import { binauralGraph } from "./ambisonic-graph.js";
import { Transport } from "./ambisonic-transport.js";

const PUMP_MS = 100;
let audible = null; // of all the players on the page, one sounds at a time

export class Sound {
  /** `onChange` is called when it starts or stops by itself. `isGrowing()` says whether more may arrive. */
  constructor(clip, filters, onChange, isGrowing) {
    Object.assign(this, { clip, filters, onChange, isGrowing, resting: 0, loop: false, gain: 1, head: [0, 0] });
  }

  get playing() {
    return Boolean(this.transport?.playing);
  }

  get waiting() {
    return this.playing && this.transport.drained;
  }

  get underruns() {
    return this.transport?.underruns ?? 0;
  }

  get time() {
    return (this.playing ? this.transport.position : this.resting) / this.clip.rate;
  }

  open() {
    this.context = new AudioContext({ sampleRate: this.clip.rate });
    this.graph = binauralGraph(this.context, this.filters);
    this.graph.output.connect(this.context.destination);
    const ears = this.graph.output.connect(new ChannelSplitterNode(this.context, { numberOfOutputs: 2 }));
    this.meters = [0, 1].map((ear) => ears.connect(new AnalyserNode(this.context, { fftSize: 2048 }), ear));
    this.transport = new Transport(this.context, this.clip, this.graph.input);
  }

  play() {
    if (audible !== this) audible?.pause();
    audible = this;
    if (!this.context) this.open();
    this.context.resume();
    this.graph.face(...this.head);
    this.graph.setGain(this.gain);
    this.transport.setLoop(this.loop);
    const ended = this.resting >= this.clip.filled && !this.isGrowing();
    this.transport.play(ended ? 0 : this.resting);
    clearInterval(this.timer);
    this.timer = setInterval(() => this.pump(), PUMP_MS);
    this.onChange();
  }

  pump() {
    if (!this.playing) return;
    this.transport.pump();
    if (!this.transport.drained || this.isGrowing()) return;
    this.pause();
    this.seek(0);
  }

  pause() {
    if (!this.playing) return;
    this.transport.pause();
    this.resting = this.transport.cursor;
    clearInterval(this.timer);
    this.timer = setTimeout(() => this.context.suspend(), 2000); // lets the sound card sleep
    this.onChange();
  }

  seek(seconds) {
    this.resting = Math.min(Math.max(Math.round(seconds * this.clip.rate), 0), this.clip.filled);
    if (this.playing) this.transport.play(this.resting);
    this.onChange();
  }

  face(yaw, pitch) {
    this.head = [yaw, pitch];
    if (this.playing) this.graph.face(yaw, pitch, true);
  }

  setGain(gain) {
    this.gain = gain;
    if (this.playing) this.graph.setGain(gain, true);
  }

  setLoop(loop) {
    this.loop = loop;
    this.transport?.setLoop(loop);
  }

  /** The RMS at the left and the right ear. */
  earLevels() {
    if (!this.playing) return [0, 0];
    const samples = new Float32Array(2048);
    return this.meters.map((meter) => {
      meter.getFloatTimeDomainData(samples);
      return Math.sqrt(samples.reduce((sum, value) => sum + value * value, 0) / samples.length);
    });
  }

  close() {
    this.onChange = () => {};
    this.pause();
    clearTimeout(this.timer);
    if (audible === this) audible = null;
    setTimeout(() => this.context?.close(), 100); // after the fade
  }
}
