// Turns recorded poses into what is on screen at a moment of playback. Time is in frames.
const POSE = 19;
const PAUSE = 1.5;
const REWIND_SPEED = 2;

/** Poses at fractional frames. */
export function film({ poses, ...rest }, scene, unpack) {
  const flat = Array.from(unpack(poses), (value) => value * scene.poseUnit);
  const rows = Array.from({ length: flat.length / POSE }, (_, row) => flat.slice(row * POSE, (row + 1) * POSE));
  const place = (frame) => Math.max(0, Math.min(frame * scene.posesPerFrame, rows.length - 1));
  function at(frame) {
    const [low, high] = [Math.floor, Math.ceil].map((round) => rows[round(place(frame))]);
    return low.map((value, i) => value + (place(frame) % 1) * (high[i] - value));
  }
  const path = (from, to) => [at(from), ...rows.slice(Math.ceil(place(from)), Math.floor(place(to)) + 1), at(to)].map((pose) => pose.slice(0, 3));
  return { ...rest, last: rest.frames - 1, isEmpty: !rows.length, at, path };
}

export function duration(alone, { repair, film: resumed }) {
  if (!repair) return alone.last;
  return Math.max(alone.last, repair.stop + 2 * PAUSE + (repair.stop - repair.rollback) / REWIND_SPEED + resumed.last);
}

export function aloneAt(alone, time, color) {
  const frame = Math.min(time, alone.last);
  const trails = [{ points: alone.path(0, frame), color }];
  return { frame, lane: 0, pose: alone.at(frame), tile: alone.tile + Math.floor(frame), trails, ended: time >= alone.last };
}

export function repairedAt(alone, { repair, film: resumed, retraced, color }, time, neutral) {
  if (!repair) return aloneAt(alone, time, neutral);
  const { stop, rollback, offset } = repair;
  const undone = Math.min(Math.max(time - stop - PAUSE, 0) * REWIND_SPEED, stop - rollback);
  const since = time - stop - PAUSE - (stop - rollback) / REWIND_SPEED;
  const before = aloneAt(alone, Math.min(time, stop) - undone, neutral);
  before.ended = false;
  if (time < stop) return before;
  before.trails.push({ points: alone.path(stop - undone, stop), color: neutral, dashed: true });
  if (since < 0) {
    const pose = undone && !retraced.isEmpty ? retraced.at(undone) : before.pose;
    return { ...before, pose, doing: undone ? "Rolling back" : "Stopped" };
  }
  const played = Math.min(Math.max(since - PAUSE, 0), resumed.last);
  return {
    frame: rollback + played,
    lane: 1,
    pose: resumed.at(played),
    tile: resumed.tile + Math.floor(played),
    trails: [...before.trails, { points: resumed.path(0, played), color }],
    nudge: { from: resumed.at(0).slice(0, 3), by: offset, color },
    doing: since < PAUSE ? (offset.some(Boolean) ? "Correcting" : "Trying again") : "",
    ended: since - PAUSE >= resumed.last - 1e-6,
  };
}
