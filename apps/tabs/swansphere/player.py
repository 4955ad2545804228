"""Views and files for the player, `assets/widgets/ambisonic.js`."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from apps.workbench import NEUTRAL, PALETTE, Chunk, Widget, pack
from backend.data.audio import audio_bytes
from backend.data.video import jpeg_bytes
from backend.methods.swansphere.spatial.binaural import Head, head_for, render
from backend.methods.swansphere.spatial.captions import Event
from backend.methods.swansphere.spatial.levels import decibels, file_gain, playback_gain

WIDGET, VIEW = "ambisonic", "player"
_FULL_SCALE, _FAINT = 32767, 0.05


@dataclass(frozen=True)
class Track:
    """A direction over time, in seconds and degrees. NaN leaves a gap."""

    label: str
    color: str
    times: ArrayLike
    azimuth: ArrayLike
    elevation: ArrayLike
    dashed: bool = False


def event_color(index: int, event: Event) -> str:
    return NEUTRAL if event.direction is None else PALETTE[index % len(PALETTE)]


def event_tracks(events: Sequence[Event]) -> list[Track]:
    """A track for each event, in the colour that the player gives the event. Its list is their legend."""
    return [
        Track("", event_color(index, event), event.times, event.azimuth, event.elevation)
        for index, event in enumerate(events)
    ]


def streaming_view(
    clip_id: str,
    rate: int,
    seconds: float,
    *,
    tracks: Sequence[Track] = (),
    sofa: Path | None = None,
    title: str,
    caption: str,
) -> Widget:
    """The player with no sound yet. Follow it with `audio_chunk`s, then `finished_view` of the same clip."""
    data = _common(clip_id, rate, round(seconds * rate), tracks, head_for(rate, sofa))
    return Widget(id=VIEW, widget=WIDGET, title=title, caption=caption, data=data)


def audio_chunk(ambix_piece: np.ndarray, frame: np.ndarray | None = None) -> Chunk:
    """The next samples (4, n), and perhaps the panorama that shows while they play."""
    scale = float(np.abs(ambix_piece).max(initial=1e-9)) / _FULL_SCALE
    data = {"audio": pack(np.rint(ambix_piece / scale), "i2"), "scale": scale}
    if frame is not None:
        data["jpeg"] = base64.b64encode(jpeg_bytes(frame)).decode()
    return Chunk(VIEW, data, direct=True)


def finished_view(
    clip_id: str,
    ambix: np.ndarray,
    rate: int,
    *,
    video: bytes | None = None,
    picture: np.ndarray | None = None,
    tracks: Sequence[Track] = (),
    events: Sequence[Event] = (),
    sofa: Path | None = None,
    boost: bool = False,
    title: str,
    caption: str,
) -> tuple[Widget, dict[str, bytes]]:
    """The player and its report's files. `notes_of` says what it changed. `boost` raises a faint clip."""
    head = head_for(rate, sofa)
    gain, fit = playback_gain(ambix, rate, head.filters, boost=boost), file_gain(ambix)
    # 16 bits are enough for the page once a faint clip is raised by a power of two, which the page undoes.
    peak = float(np.abs(ambix).max()) * fit
    stored = fit * 2.0 ** np.floor(np.log2(0.5 / peak)) if 1e-9 < peak < _FAINT else fit
    files = {
        "ambix.wav": audio_bytes(ambix * np.float32(fit), rate, "WAV", "FLOAT"),
        "binaural.wav": audio_bytes(render(ambix, head.filters) * np.float32(gain), rate, "WAV", "PCM_24"),
        "ambix.flac": audio_bytes(ambix * np.float32(stored), rate, "FLAC", "PCM_16"),
    }
    data = _common(clip_id, rate, ambix.shape[1], tracks, head)
    data |= {"audio": "ambix.flac", "scale": 1 / stored, "gain": gain}
    data["events"] = [_event(index, event) for index, event in enumerate(events)]
    data["notes"] = [*head.notes, *_level_notes(gain, fit, stored)]
    if video:
        files["panorama.webm"], data["video"] = video, "panorama.webm"
    elif picture is not None:
        files["panorama.jpg"], data["picture"] = jpeg_bytes(picture), "panorama.jpg"
    return Widget(id=VIEW, widget=WIDGET, title=title, caption=caption, data=data), files


def notes_of(view: Widget) -> list[str]:
    """For the report: how `finished_view` changed the level, and what it did with the SOFA file."""
    return list(view.data.get("notes", ()))


def _common(clip_id: str, rate: int, samples: int, tracks: Sequence[Track], head: Head) -> dict[str, Any]:
    lines = [
        {
            "label": track.label,
            "color": track.color,
            "dashed": track.dashed,
            "points": pack(np.column_stack(np.broadcast_arrays(track.times, track.azimuth, track.elevation))),
        }
        for track in tracks
    ]
    sound = {"clip": clip_id, "rate": rate, "samples": samples}
    return {**sound, "filters": pack(head.filters), "head": head.name, "tracks": lines}


def _event(index: int, event: Event) -> dict[str, Any]:
    text = f"{event.sound} {event.where}".capitalize()
    return {"start": event.start, "end": event.end, "text": text, "color": event_color(index, event)}


def _level_notes(gain: float, fit: float, stored: float) -> list[str]:
    notes = []
    if abs(change := decibels(gain)) >= 0.05:
        why = "since the clip is faint" if change > 0 else "so that they are not too loud and never clip"
        how = f"{abs(change):.1f} dB {'louder' if change > 0 else 'quieter'}"
        notes.append(f"The player and binaural.wav are {how}, {why}.")
    if fit < 1:
        notes.append(
            f"All four channels of ambix.wav are {-decibels(fit):.1f} dB quieter, so that none clips."
        )
    if stored > fit:
        notes.append(
            f"ambix.flac, the player's 16-bit copy, is {decibels(stored / fit):.0f} dB above ambix.wav."
        )
    return notes
