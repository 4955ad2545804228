// The panorama at a given time, as pixels: from a picture, a video that follows the audio clock, or streamed frames.
const WIDEST = 3072;
const DRIFT_SECONDS = 0.2;

export class Scenery {
  /** `pixels` is an equirectangular ImageData, or null. `onChange` is called when new ones are ready. */
  constructor(onChange) {
    Object.assign(this, { onChange, pixels: null, frames: [], video: null, shown: null });
    this.context = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  }

  /** A JPEG, in base64, that shows from `time` on. It is decoded only when its time nears. */
  addFrame(time, jpeg) {
    this.frames.push({ time, url: `data:image/jpeg;base64,${jpeg}`, image: null });
  }

  /** Resolves to whether it can be decoded. */
  async setPicture(bytes) {
    const image = await createImageBitmap(new Blob([bytes])).catch(() => null);
    if (!image) return false;
    this.frames = [];
    this.copy(image, image.width, "picture");
    image.close();
    return true;
  }

  /** Resolves to whether this browser can play it. */
  async setVideo(bytes) {
    const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true, preload: "auto" });
    video.src = URL.createObjectURL(new Blob([bytes], { type: "video/webm" }));
    this.video = video;
    video.onseeked = this.onChange;
    return new Promise((resolve) => {
      video.onloadeddata = () => (resolve(true), this.onChange());
      video.onerror = () => resolve(false);
    });
  }

  follow(time, playing) {
    const { video } = this;
    if (!video || (video.readyState < 2 && !video.seeking)) return this.followFrames(time);
    const target = Math.min(time, Math.max(video.duration - 0.01, 0) || time);
    const runs = playing && target === time;
    if (runs && video.paused) video.play().catch(() => {});
    if (!runs && !video.paused) video.pause();
    const drift = video.currentTime - target;
    if (!video.seeking && Math.abs(drift) > (runs ? DRIFT_SECONDS : 0.02)) video.currentTime = target;
    else if (!video.seeking) this.copy(video, video.videoWidth, Math.floor(video.currentTime * 30));
    video.playbackRate = runs && Math.abs(drift) > 0.03 ? 1 - 0.1 * Math.sign(drift) : 1;
    if (typeof this.shown === "number") this.frames = [];
  }

  followFrames(time) {
    const index = Math.max(this.frames.findLastIndex((frame) => frame.time <= time), 0);
    for (const frame of this.frames.slice(index, index + 2)) frame.image ??= Object.assign(new Image(), { onload: this.onChange, src: frame.url });
    const image = this.frames[index]?.image;
    if (image?.complete && image.naturalWidth) this.copy(image, image.naturalWidth, image);
  }

  copy(source, fullWidth, key) {
    if (key === this.shown) return;
    const width = Math.max(Math.min(fullWidth, WIDEST), 4);
    if (this.context.canvas.width !== width || !this.pixels) Object.assign(this.context.canvas, { width, height: width >> 1 });
    this.context.drawImage(source, 0, 0, width, width >> 1);
    this.pixels = this.context.getImageData(0, 0, width, width >> 1);
    this.shown = key;
  }

  close() {
    if (!this.video) return;
    this.video.pause();
    URL.revokeObjectURL(this.video.src);
    this.video.removeAttribute("src");
    this.video.load();
  }
}
