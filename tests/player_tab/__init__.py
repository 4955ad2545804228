"""The player in a tab that needs no model: `listen`, `annotate`, and a stream that a test paces."""

import time
from pathlib import Path

from apps.tabs.swansphere.player_settings import ANNOTATE, LISTEN
from apps.workbench import Experiment, Paper, Report, Settings, Tab, setting

RATE, PIECE = 16_000, 4_000


class Stream(Settings):
    seconds: float = setting(4.0, "Seconds", "Length.", ge=0.25, le=60)
    pause: float = setting(0.05, "Pause", "Seconds between chunks.", ge=0, le=5)
    gate: str = setting("", "Gate", "The run ends once this file exists.")


def load():
    import apps.tabs.swansphere.player  # noqa: F401


def stream(settings, context):
    import numpy as np

    from apps.tabs.swansphere import player
    from backend.methods.swansphere.spatial.paths import place

    times = np.arange(round(settings.seconds * RATE)) / RATE
    ambix = place(0.2 * np.sin(2 * np.pi * 440 * times), "circle", 0, 0)
    frame = np.full((64, 128, 3), (40, 90, 160), np.uint8)
    track = player.Track("asked", "#E69F00", times[::800], 360 * times[::800] / settings.seconds, 0, True)
    words = {"tracks": [track], "title": "Stream", "caption": ""}
    yield Report(views=[player.streaming_view("tone", RATE, settings.seconds, **words)])
    for start in range(0, len(times), PIECE):
        yield player.audio_chunk(ambix[:, start : start + PIECE], frame)
        time.sleep(settings.pause)
    while settings.gate and not Path(settings.gate).exists():
        time.sleep(0.02)
    view, files = player.finished_view("tone", ambix, RATE, picture=frame, **words)
    yield Report(views=[view], files=files)


TAB = Tab(
    id="player",
    title="Player",
    tagline="Ambisonics on headphones.",
    group="Start here",
    paper=Paper(title="A test tab", authors="Livepaper", url="https://en.wikipedia.org/wiki/Ambisonics"),
    folder=Path(__file__).parents[1] / "toy",
    equation="backend.methods.swansphere.spatial.ambisonics:encode",
    widgets=("ambisonic",),
    experiments=(
        Experiment(
            id="stream",
            title="Stream",
            summary="A tone that circles.",
            settings=Stream,
            run="tests.player_tab:stream",
            preload="tests.player_tab:load",
            metrics={},
        ),
        LISTEN,
        ANNOTATE,
        Experiment(
            id="check", title="Check", summary="", settings=Stream, run="tests.player_tab:stream", metrics={}
        ),
    ),
    presets=(),
)
