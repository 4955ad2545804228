// Plays a clip as blocks laid end to end on the audio clock. Streams, seeks and loops all work this way.
const BLOCK_SECONDS = 0.25;
const AHEAD_SECONDS = 1.5; // scheduled in advance, so that a busy page causes no gap
const LEAD_SECONDS = 0.04;
const STREAM_LEAD_SECONDS = 0.12; // gives the second chunk time to arrive
const FADE_SECONDS = 0.008;

export class Transport {
  /** `destination` takes four channels. Call `pump` often, and whenever the clip has grown. */
  constructor(context, clip, destination) {
    Object.assign(this, { context, clip, destination, loop: false, playing: false, underruns: 0 });
    this.cursor = 0; // the next sample to schedule
    this.blocks = []; // {source, at: its first frame on the clock, from, length}
  }

  get now() {
    return this.context.currentTime * this.clip.rate;
  }

  /** The sample that is at the ears. */
  get position() {
    const heard = this.now - (this.context.outputLatency || 0) * this.clip.rate;
    const block = this.blocks.findLast(({ at }) => at <= heard) ?? this.blocks[0];
    return block ? block.from + Math.min(Math.max(heard - block.at, 0), block.length) : this.cursor;
  }

  /** Whether all that has arrived has been played. */
  get drained() {
    const last = this.blocks.at(-1);
    return this.cursor >= this.clip.filled && (!last || this.position >= last.from + last.length);
  }

  play(from) {
    this.pause();
    Object.assign(this, { playing: true, cursor: Math.round(from) });
    this.fader = new GainNode(this.context, { gain: 0, channelCount: 4, channelCountMode: "explicit", channelInterpretation: "discrete" });
    this.fader.connect(this.destination);
    this.pump();
  }

  pause() {
    if (!this.playing) return;
    const { fader, context } = this;
    this.cursor = Math.round(this.position);
    fader.gain.cancelScheduledValues(context.currentTime);
    fader.gain.setTargetAtTime(0, context.currentTime, FADE_SECONDS / 3);
    for (const { source } of this.blocks) source.stop(context.currentTime + 4 * FADE_SECONDS);
    setTimeout(() => fader.disconnect(), 200);
    Object.assign(this, { playing: false, blocks: [] });
  }

  setLoop(loop) {
    this.loop = loop;
    const wrapped = this.blocks.findIndex((block, index) => index > 0 && block.from === 0 && block.at > this.now);
    if (loop || wrapped < 0) return;
    for (const { source } of this.blocks.splice(wrapped)) source.stop();
    this.cursor = this.clip.length;
  }

  pump() {
    const { clip, blocks } = this;
    while (blocks.length > 1 && blocks[1].at < this.now - clip.rate) blocks.shift();
    while (this.playing) {
      const last = blocks.at(-1);
      let at = last ? last.at + last.length : -Infinity;
      if (at > this.now + AHEAD_SECONDS * clip.rate) return;
      if (this.loop && this.cursor >= clip.length && clip.seconds > LEAD_SECONDS) this.cursor = 0;
      const length = Math.min(Math.round(BLOCK_SECONDS * clip.rate), clip.filled - this.cursor);
      if (length <= 0) return;
      if (at < this.now) {
        const lean = clip.filled < Math.min(clip.length, this.cursor + clip.rate);
        this.underruns += Boolean(last);
        const reserve = STREAM_LEAD_SECONDS * 2 ** Math.min(this.underruns, 3); // one pause is better than a stutter
        at = Math.ceil(this.now + (lean ? reserve : LEAD_SECONDS) * clip.rate);
        // From the very start nothing is cut, so nothing needs a fade.
        this.fader.gain.setValueAtTime(Number(this.cursor === 0), (at - 1) / clip.rate);
        this.fader.gain.linearRampToValueAtTime(1, at / clip.rate + FADE_SECONDS);
      }
      this.schedule(at, length);
    }
  }

  schedule(at, length) {
    const { clip, cursor } = this;
    const buffer = new AudioBuffer({ numberOfChannels: 4, length, sampleRate: clip.rate });
    clip.channels.forEach((channel, index) => buffer.copyToChannel(channel.subarray(cursor, cursor + length), index));
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.connect(this.fader);
    source.start(at / clip.rate);
    this.blocks.push({ source, at, from: cursor, length });
    this.cursor += length;
  }
}
