"""The default experiment: stream a clip to the player, then compare it and look inside the method."""

import hashlib
import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import tee
from typing import Any

import numpy as np

from apps.tabs.swansphere import figures, inside, models
from apps.tabs.swansphere.player import Track, audio_chunk, finished_view, notes_of, streaming_view
from apps.tabs.swansphere.request import Request, limits_of_shipped_weights, read_request
from apps.tabs.swansphere.settings import ARMS, GenerateSettings
from apps.tabs.swansphere.takes import Take, sampling_of
from apps.workbench import Context, Events, Progress, Report, Stat
from backend.data.video import Panorama, VideoWriter
from backend.methods.swansphere import annotate
from backend.methods.swansphere.clock import RATE
from backend.methods.swansphere.spatial.ambisonics import angles, intensity
from backend.methods.swansphere.world.judge import AUDIBLE

_STREAM_WIDTH, _VIDEO_WIDTH, _PICTURE_WIDTH, _FPS = 384, 640, 2048, 8
_BACKDROP_WIDTH = 960  # narrow enough to open as a map, on which every direction shows
_CAPTION = "The glow is where the generated sound comes from, computed from its four channels as they play."


def run(settings: GenerateSettings, context: Context) -> Events:
    yield Progress(0.0, "Loading the model. The first run downloads its text encoder.")
    loaded = models.load(settings.model)
    model = models.require(loaded, settings.generator)
    request = read_request(settings, model.knows_generated_scenes)
    if model.knows_generated_scenes:
        notes = request.notes + limits_of_shipped_weights(request)
    else:
        request = replace(request, scene=None)
        notes = [*request.notes, "This model has its own data, so the built-in judge does not score it."]
    model.text([request.prompt])  # loading the text encoder is no part of the latency

    clip_id = hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:16]
    player: dict[str, Any] = {"sofa": settings.sofa, "title": _title(request), "caption": _CAPTION}
    yield Report(views=[streaming_view(clip_id, RATE, request.seconds, tracks=_asked(request), **player)])
    take = Take(request)
    seen, shown = tee(_frames(request))
    for piece in take.record(model, settings, seen):
        yield audio_chunk(piece.ambix, next(shown, None))
        yield Progress(0.6 * len(take.pieces) / len(request.times), "Streaming")

    takes: dict[str, Take] = {settings.generator: take}
    rival = "whole_clip" if settings.generator == "swansphere" else "swansphere"
    if rival in loaded:
        takes[rival] = Take(request)
        for _ in takes[rival].record(loaded[rival], settings, _frames(request)):
            yield Progress(0.7, f"The same request with {ARMS.labels[rival]}")
    else:
        notes.append("This model has no file of baselines beside it, so nothing is compared.")
    scenery = yield from _scenery(request)
    yield Progress(0.9, "Scoring, and sampling candidates as DPO does")
    tracks = _asked(request) + _generated(take)
    view, files = finished_view(clip_id, take.ambix, RATE, tracks=tracks, **scenery, **player)
    views = [view, figures.directions(takes), figures.timeline(takes)]
    views += inside.views(loaded, model, take, sampling_of(settings), settings.seed)
    caption = annotate(take.ambix, RATE).caption
    azimuth, elevation = angles(intensity(take.ambix))
    yield Report(
        summary=_summary(take, caption),
        stats=_stats(takes, settings.generator),
        metrics={
            "arms": {arm: item.metrics() for arm, item in takes.items()},
            "azimuth": azimuth,
            "elevation": elevation,
            "caption": caption,
        },
        views=views,
        notes=notes + notes_of(view),
        files=files,
        cover=figures.cover(take),
    )


def _frames(request: Request) -> Iterator[np.ndarray]:
    """One for each patch, or a single still picture."""
    return request.frames(request.times if request.moves else [0.0], _STREAM_WIDTH)


def _title(request: Request) -> str:
    name = request.video.name if isinstance(request.video, Panorama) else "A generated 360° video"
    parts = [name] * bool(request.video) + [f"“{request.prompt}”"] * bool(request.prompt)
    return ", with ".join(parts)


def _asked(request: Request) -> list[Track]:
    times = np.linspace(0, request.seconds, 4 * len(request.times) + 1)
    return [
        Track(f"Asked: {source.sound}", color, times, *angles(source.directions(times)), dashed=True)
        for source, color in zip(
            request.scene.sources if request.scene else (), figures.SOURCE_COLORS, strict=False
        )
    ]


def _generated(take: Take) -> list[Track]:
    return [
        Track("Generated" * (index == 0), figures.SOURCE_COLORS[index], take.request.times, *angles(track))
        for index, track in enumerate(take.directions)
    ]


def _scenery(request: Request) -> Generator[Progress, None, dict[str, Any]]:
    """The finished player's picture or video."""
    if not request.moves:
        width = _PICTURE_WIDTH if request.video else _BACKDROP_WIDTH
        return {"picture": next(request.frames([0.0], width))}
    with VideoWriter(_FPS) as writer:
        times = (np.arange(math.ceil(request.seconds * _FPS)) + 0.5) / _FPS
        for frame in request.frames(times.tolist(), _VIDEO_WIDTH):
            writer.add(frame)
            yield Progress(0.8, "Preparing the video")
    return {"video": writer.data}


def _summary(take: Take, caption: str) -> str:
    if np.abs(take.ambix[0]).max() < AUDIBLE:
        return "The generator found nothing to give sound to, so the clip is silent. Try a prompt."
    if (found := take.judgement) is None:
        return f"The caption pipeline hears this: {caption}"
    asked = " and ".join(found.due) or "silence"
    heard = " and ".join(found.heard) or "none of its six sounds"
    what = f"{heard}, as asked" if found.right_sounds else f"{heard}, where {asked} was asked"
    return (
        f"An independent classifier hears: {what}. The sound is {found.direction_error:.0f}° from its path."
    )


def _stats(takes: dict[str, Take], heard: str) -> list[Stat]:
    own = takes[heard].metrics()
    others = [(ARMS.labels[arm], take.metrics()) for arm, take in takes.items() if arm != heard]

    def stat(label: str, key: str, form: str, scale: float = 1) -> Stat:
        detail = ", ".join(f"{name}: {form.format(scale * other[key])}" for name, other in others)
        return Stat(label=label, value=form.format(scale * own[key]), detail=detail)

    stats = [stat("First audio", "first_audio_seconds", "{:,.0f} ms", 1000)]
    stats.append(stat("Faster than real time", "times_real_time", "{:.1f}×"))
    if own["direction_error"] is not None:
        stats.append(stat("Direction error", "direction_error", "{:.1f}°"))
    return stats
