"""The `listen` experiment: a recording in the player, with its sounds tracked and captioned."""

import hashlib
import math
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import numpy as np

from apps.tabs.swansphere.player import event_color, event_tracks, finished_view, notes_of
from apps.tabs.swansphere.player_settings import ListenSettings
from apps.workbench import Context, Events, Progress, Report, Stat, Table
from backend.data.audio import Sound, read_audio
from backend.data.video import Panorama, VideoWriter, has_video, read_panorama
from backend.errors import InputError
from backend.methods.swansphere.clock import RATE
from backend.methods.swansphere.spatial import ambisonics, paths
from backend.methods.swansphere.spatial.captions import Event, annotate
from backend.methods.swansphere.spatial.levels import decibels
from backend.methods.swansphere.spatial.recordings import Recording, as_recording, check_audible
from backend.methods.swansphere.spatial.wording import place
from backend.methods.swansphere.world import pictures, scenes

EXAMPLE = scenes.Scene(
    (
        scenes.Source("bird", ((20.0, 15.0), scenes.LEFT, (170.0, 30.0))),
        scenes.Source("drum", ((-35.0, -10.0),), ((0.0, 1.0),)),
    ),
    seed=1,
)
_PICTURE_WIDTH, _VIDEO_WIDTH, _EXAMPLE_WIDTH = 3072, 1280, 768
_VIDEO_FPS, _EXAMPLE_FPS = 20, 10
_NO_DIRECTION = 0.8  # the diffuseness above which the mean direction says little


def listen(settings: ListenSettings, context: Context) -> Events:
    yield Progress(0.02, "Reading the recording")
    sound = read_audio(settings.audio) if settings.audio else None
    recording = _recording(sound, settings) if sound else _example(settings)
    panorama, notes = _panorama(settings, recording.seconds)
    ambix, rate = recording.ambix, recording.rate
    yield Progress(0.15, "Finding and tracking the sounds")
    annotation = annotate(ambix, rate)
    shown = yield from _scenery(panorama, recording.seconds, is_example=sound is None)
    yield Progress(0.8, "Mixing for headphones")
    player, files = finished_view(
        hashlib.sha256(ambix.tobytes()).hexdigest()[:16] if settings.audio else "example",
        ambix,
        rate,
        **shown,
        tracks=event_tracks(annotation.events),
        events=annotation.events,
        sofa=settings.sofa,
        boost=True,
        title=recording.name,
        caption="The glow is where the sound comes from, computed from the four channels as they play. "
        "Turn towards it and it moves to the middle of your headphones.",
    )
    flow, diffuseness = ambisonics.intensity(ambix), ambisonics.diffuseness(ambix)
    azimuth, elevation = (round(float(angle), 2) + 0.0 for angle in ambisonics.angles(flow))
    several = len(annotation.events) > 1 or any(event.moving for event in annotation.events)
    meaning = "a mean over moving or several sounds" if several else place(flow)
    doubt = "The convention may be wrong: see the warning. " * bool(recording.warning)
    yield Report(
        summary=doubt + annotation.caption,
        stats=[
            Stat(
                label="Azimuth, elevation",
                value=f"{round(azimuth)}°, {round(elevation)}°".replace("-", "−"),
                detail="no direction prevails" if diffuseness > _NO_DIRECTION else meaning,
            ),
            Stat(
                label="Diffuseness",
                value=f"{diffuseness:.2f}",
                detail="0 for one still source, 1 for all around",
            ),
            Stat(label="Length", value=f"{recording.seconds:.1f} s", detail=f"at {rate / 1000:g} kHz"),
        ],
        metrics={
            "azimuth": azimuth,
            "elevation": elevation,
            "diffuseness": diffuseness,
            "caption": annotation.caption,
            "events": len(annotation.events),
            "duration": recording.seconds,
            "rate": rate,
            "channels": sound.channels if sound else 4,
            "convention_warning": bool(recording.warning),
            "gain_db": decibels(player.data["gain"]),
        },
        views=[player, _events_table(annotation.events)],
        notes=[*recording.notes, *notes, *notes_of(player)],
        files=files,
    )


def _example(settings: ListenSettings) -> Recording:
    notes = ["This scene is generated. Upload a recording to hear your own."]
    if settings.convention != "ambix" or settings.path != "still":
        notes.append("The convention and the path apply only to an upload.")
    return Recording(scenes.sound_of(EXAMPLE), RATE, "A generated scene: a bird and a drum", tuple(notes))


def _recording(sound: Sound, settings: ListenSettings) -> Recording:
    if sound.channels > 2 or (sound.channels == 2 and not settings.downmix):
        recording = as_recording(sound, settings.convention)
        unused = (f"{sound.name} has directions of its own, so the path is not used.",)
        return replace(recording, notes=recording.notes + unused * (settings.path != "still"))
    mono = sound.samples.mean(axis=0)
    check_audible(mono, sound.name if sound.channels == 1 else f"The mono mix of {sound.name}")
    origin = "has 1 channel, not 4" if sound.channels == 1 else "is mixed to mono"
    note = (
        f"{sound.name} {origin}, so it has no direction of its own. It is placed on the path "
        f"“{settings.path}”, from azimuth {settings.azimuth:g}° and elevation {settings.elevation:g}°."
    )
    ambix = paths.place(mono, settings.path, settings.azimuth, settings.elevation)
    return Recording(ambix, sound.rate, sound.name, (*sound.notes, note))


def _panorama(settings: ListenSettings, seconds: float) -> tuple[Panorama | None, list[str]]:
    """The uploaded panorama, or else the recording's own pictures."""
    if settings.panorama:
        panorama = read_panorama(settings.panorama)
    elif settings.audio and has_video(settings.audio):
        try:
            panorama = read_panorama(settings.audio)
        except InputError as error:
            return None, [f"The sound plays without its pictures. {error}"]
    else:
        return None, []
    notes = list(panorama.notes)
    if panorama.seconds is not None and abs(panorama.seconds - seconds) > 0.5:
        fate = "Its last frame stays" if panorama.seconds < seconds else "The rest is not shown"
        notes.append(f"{panorama.name} lasts {panorama.seconds:.1f} s and the sound {seconds:.1f} s. {fate}.")
    return panorama, notes


def _scenery(
    panorama: Panorama | None, seconds: float, is_example: bool
) -> Generator[Progress, None, dict[str, Any]]:
    """The picture or the video to show, in a form that every browser plays."""
    if panorama and panorama.seconds is None:
        return {"picture": next(panorama.frames([0.0], min(_PICTURE_WIDTH, _even_width(panorama))))}
    if panorama is None and not is_example:
        return {}
    shown_seconds = min(seconds, panorama.seconds or 0.0) if panorama else seconds
    fps = _VIDEO_FPS if panorama else _EXAMPLE_FPS
    times = np.arange(max(math.ceil(shown_seconds * fps), 1)) / fps
    if panorama:
        frames = panorama.frames(times, min(_VIDEO_WIDTH, _even_width(panorama)))
    else:
        frames = (pictures.draw(EXAMPLE, time, _EXAMPLE_WIDTH) for time in times)
    with VideoWriter(fps) as writer:
        for index, frame in enumerate(frames):
            if index % 5 == 0:
                yield Progress(0.3 + 0.5 * index / len(times), "Preparing the video")
            writer.add(frame)
    return {"video": writer.data}


def _even_width(panorama: Panorama) -> int:
    return max(panorama.width // 4 * 4, 16)


def _events_table(events: tuple[Event, ...]) -> Table:
    keys = ("start", "end", "azimuth", "elevation", "level_db")
    records = [event.record() for event in events]
    return Table(
        id="events",
        title="Sound events",
        caption="Generated by signal analysis, which follows up to two sounds at a time and does not know "
        "what makes them. The angles are each event's mean, with left and up positive.",
        columns=["From (s)", "To (s)", "Azimuth (°)", "Elevation (°)", "Level (dB)", "Sound"],
        rows=[
            [*(record[key] for key in keys), f"{event.sound} {event.where}"]
            for event, record in zip(events, records, strict=True)
        ],
        row_colors=[event_color(index, event) for index, event in enumerate(events)],
    )
