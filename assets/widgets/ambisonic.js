// A player for first-order ambisonics: turn your head in a recording, or in a stream as it arrives.
import { checked, clamp, Clip, directionAt, wrap } from "./ambisonic-clip.js";
import { buildControls } from "./ambisonic-controls.js";
import { energyAt, energyOverall } from "./ambisonic-energy.js";
import { anglesOf } from "./ambisonic-graph.js";
import { Scenery } from "./ambisonic-scenery.js";
import { Sound } from "./ambisonic-sound.js";
import { drawPlayhead, drawTimeline } from "./ambisonic-timeline.js";
import { drawCompass, Stage } from "./ambisonic-view.js";

const FRAME_MS = 28;
const RESERVE_SECONDS = 2;
const METER_RANGE_DB = 50;
const MOST_EVENTS_LISTED = 6;
const SHARP_WIDTH = 1024; // a narrower panorama is blurred in the first-person view, so it opens as a map
const SILENCE = { at: () => 0, peak: null, levels: [0, 0, 0, 0] };
const announced = new Set(); // runs that have had their one chance to start by themselves

function inWords(azimuth, elevation) {
  const [around, height] = [Math.round(wrap(azimuth)), Math.round(elevation)];
  const side = around === 0 ? "front" : Math.abs(around) === 180 ? "behind" : `${Math.abs(around)}° ${around > 0 ? "left" : "right"}`;
  return height ? `${side}, ${Math.abs(height)}° ${height > 0 ? "up" : "down"}` : side;
}

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export default function mount(element, host) {
  const { make } = host;
  const state = { yaw: 0, pitch: 0, flat: false, showGlow: true, loop: false, volume: 0.9 };
  const stages = [new Stage(), new Stage()];
  let [info, clip, sound, scenery] = [null, null, null, null];
  let [overall, gain, problem, frame, restUntil] = [null, 1, "", null, 0];
  let [hasTurned, hasChosenView, timelineIsStale, startsWithSound, destroyed] = [false, false, true, false, false];

  const player = {
    state,
    time: () => sound.time,
    seconds: () => clip.seconds,
    toggle: () => (sound.playing ? sound.pause() : sound.play()),
    seek: (seconds) => sound.seek(seconds),
    face(yaw, pitch) {
      hasTurned = true;
      player.set({ yaw: wrap(yaw), pitch: clamp(pitch, -90, 90) });
    },
    set(changes) {
      Object.assign(state, changes);
      hasChosenView ||= "flat" in changes;
      sound.face(state.yaw, state.pitch);
      sound.setLoop(state.loop);
      sound.setGain(gain * state.volume ** 2);
      redraw();
    },
  };
  const parts = buildControls(make, player);

  /** On a slow machine, frames are dropped so that drawing leaves half the time, or more if a stream runs short. */
  function redraw() {
    if (!clip || destroyed) return;
    const facts = { playing: sound.playing, underruns: sound.underruns, arrived: clip.filled / clip.rate };
    for (const [name, value] of Object.entries(facts)) if (parts.root.dataset[name] !== String(value)) parts.root.dataset[name] = value;
    frame ??= requestAnimationFrame(() => {
      frame = null;
      const started = performance.now();
      if (destroyed || !parts.root.clientWidth) return;
      if (started < restUntil) return redraw();
      draw();
      const short = sound.playing && sound.isGrowing() && clip.filled / clip.rate - sound.time < RESERVE_SECONDS;
      // The timer fires once the frame is painted, which can cost more than drawing it.
      setTimeout(() => (restUntil = started + Math.min(Math.max((short ? 6 : 2) * (performance.now() - started), FRAME_MS), 250)));
      if (sound.playing) redraw();
    });
  }

  function draw() {
    const { time, playing } = sound;
    const atRest = !playing && time === 0;
    scenery.follow(time, playing && !sound.waiting);
    const energy = !clip.filled ? SILENCE : atRest ? (overall ??= energyOverall(clip)) : energyAt(clip, time);
    if (!hasChosenView) state.flat = !(scenery.pixels?.width >= SHARP_WIDTH);
    parts.root.classList.toggle("ambisonic-is-flat", state.flat);
    const aspect = state.flat ? 2 : parts.stage.clientWidth / parts.stage.clientHeight;
    const scene = { ...state, time, scenery, energy, aspect, tracks: info.tracks, overall: atRest };
    stages[0].draw(parts.stage, scene);
    stages[1].draw(parts.inset, { ...scene, flat: !state.flat });
    drawCompass(parts.compass, scene);
    if (timelineIsStale) drawTimeline(parts.timeline, clip, info);
    timelineIsStale = false;
    drawPlayhead(parts.playhead, time / clip.seconds, state.yaw, state.pitch);
    drawMeters([...energy.levels.map((level) => level * gain), ...sound.earLevels()]);
    drawWords(time, playing, atRest, energy);
  }

  function drawMeters(levels) {
    levels.forEach((level, index) => (parts.meters[index].style.scale = `1 ${clamp(1 + (20 * Math.log10(level) + 6) / METER_RANGE_DB, 0, 1)}`));
  }

  function drawWords(time, playing, atRest, energy) {
    write(parts.play, playing ? "Pause" : "Play");
    for (const name of ["loop", "flat", "showGlow"]) parts[name].setAttribute("aria-pressed", state[name]);
    parts.eyes.setAttribute("aria-pressed", !state.flat);
    write(parts.clock, `${time.toFixed(1)} / ${clip.seconds.toFixed(1)} s`);
    write(parts.facing, `Facing: ${inWords(state.yaw, state.pitch)}`);
    write(parts.loudest, atRest ? "Glow: the whole clip" : `Loudest: ${energy.peak ? inWords(...anglesOf(energy.peak)) : "–"}`);
    const invitation = state.flat ? "Click or drag to turn your head" : "Drag to turn your head";
    write(parts.hint, sound.waiting && clip.filled < clip.length ? "Waiting for sound…" : hasTurned ? "" : `Use headphones. ${invitation}.`);
    const [change, underruns] = [20 * Math.log10(gain), sound.underruns];
    const facts = [
      clip.filled < clip.length && `${(clip.filled / clip.rate).toFixed(1)} s have arrived.`,
      underruns > 0 && `Playback had to wait ${underruns === 1 ? "once" : `${underruns} times`}.`,
      `Ears: ${info.head}.`,
      Math.abs(change) >= 0.05 && `Level ${change > 0 ? "raised" : "lowered"} by ${Math.abs(change).toFixed(1)} dB.`,
      problem,
    ];
    write(parts.status, facts.filter(Boolean).join(" "));
    const slider = { valuemax: clip.seconds.toFixed(1), valuenow: time.toFixed(1), valuetext: parts.clock.textContent };
    for (const [name, value] of Object.entries(slider)) parts.playhead.setAttribute(`aria-${name}`, value);
  }

  function drawLegend() {
    const swatch = ({ color, dashed }) => {
      const mark = make("i", { class: dashed ? "ambisonic-dashed" : null });
      mark.style.color = color;
      return mark;
    };
    const named = new Map(info.tracks.filter((track) => track.label).map((track) => [track.label, track]));
    const longest = info.events.toSorted((a, b) => b.end - b.start - (a.end - a.start)).slice(0, MOST_EVENTS_LISTED);
    const events = info.events.filter((event) => longest.includes(event)).map((event) => {
      const onclick = () => {
        const direction = info.tracks.filter((track) => track.color === event.color).map((track) => directionAt(track, event.start + 0.05)).find(Boolean);
        if (direction) player.face(...direction);
        sound.seek(event.start);
        if (!sound.playing) sound.play();
      };
      const text = `${event.start.toFixed(1)}–${event.end.toFixed(1)} s: ${event.text}`;
      return make("button", { type: "button", title: "Face it and play it", onclick }, swatch(event), make("span", {}, text));
    });
    parts.legend.replaceChildren(...[...named.values()].map((track) => make("span", {}, swatch(track), track.label)), ...events);
  }

  /** After the samples or the data have changed. */
  function refresh() {
    gain = Math.min(info.gain, clip.safeGain(info.filters));
    [overall, timelineIsStale] = [null, true];
    player.set({});
    sound.pump();
    if (startsWithSound && clip.filled) {
      startsWithSound = false;
      const inSight = parts.root.clientWidth > 0 && !document.hidden && !destroyed;
      if (inSight && !sound.playing && navigator.userActivation?.hasBeenActive) sound.play();
    }
  }

  async function loadScenery(target, { video, picture }) {
    const name = video ?? picture;
    const shown = await host.file(name).then((bytes) => (video ? target.setVideo(bytes) : target.setPicture(bytes)), () => false);
    if (!shown && target === scenery) problem = `The panorama (${name}) cannot be shown.`;
    redraw();
  }

  const onHidden = () => (document.hidden || !parts.root.clientWidth) && sound?.pause();
  const resizes = new ResizeObserver(() => {
    timelineIsStale = true;
    onHidden();
    redraw();
  });
  resizes.observe(parts.root);
  document.addEventListener("visibilitychange", onHidden);

  return {
    async update(data) {
      const next = checked(data, host.unpack);
      const { run, fresh } = host.source();
      if (next.audio && !run) return; // the final report, a moment before its files are served
      const finishes = next.audio && info && !info.audio && info.id === next.id && info.rate === next.rate;
      const nextClip = finishes ? clip : new Clip(next.rate, next.samples);
      if (!finishes) sound?.pause();
      if (next.audio) await nextClip.load(await host.file(next.audio), next.scale);
      if (destroyed) return;
      if (!finishes) {
        sound?.close();
        scenery?.close();
        // While a stream's run is alive, the end of what has arrived is not the end of the clip.
        sound = new Sound(nextClip, next.filters, redraw, () => clip.filled < clip.length && host.source().fresh);
        scenery = new Scenery(redraw);
        startsWithSound = fresh && !announced.has(run);
        if (startsWithSound && !next.audio && navigator.userActivation?.hasBeenActive) sound.open(); // ready for the first chunk
      }
      if (run) announced.add(run);
      [info, clip, problem] = [next, nextClip, ""];
      if (!parts.root.isConnected) element.append(parts.root);
      drawLegend();
      refresh();
      if (next.video || next.picture) loadScenery(scenery, next);
    },
    append(chunk) {
      if (!info || info.audio) return;
      const time = clip.filled / clip.rate;
      clip.append(host.unpack(chunk.audio), clamp(chunk.scale, 0, 1e6));
      if (chunk.jpeg) scenery.addFrame(time, String(chunk.jpeg));
      refresh();
    },
    retheme() {
      timelineIsStale = true;
      redraw();
    },
    destroy() {
      destroyed = true;
      resizes.disconnect();
      document.removeEventListener("visibilitychange", onHidden);
      sound?.close();
      scenery?.close();
    },
  };
}
