"""The `annotate` experiment: the caption pipeline on a folder, which makes training data."""

import json
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from apps.tabs.swansphere.player_settings import RECORDING_SUFFIXES, AnnotateSettings
from apps.workbench import PALETTE, Context, Events, Figure, Progress, Report, Stat, Table, plain
from backend.data.files import counted
from backend.data.folders import as_folder
from backend.data.suffixes import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from backend.errors import InputError
from backend.methods.swansphere.clock import RATE
from backend.methods.swansphere.spatial.ambisonics import angle_between, unit_vector
from backend.methods.swansphere.spatial.captions import Annotation, annotate, recordings_in
from backend.methods.swansphere.spatial.recordings import Recording, read_ambisonics
from backend.methods.swansphere.world import scenes

CAPTIONS = "captions.jsonl"
_GENERATED_SCENES, _MOST_DRAWN, _MOST_NOTES = 8, 400, 20


@dataclass
class Findings:
    rows: list[dict[str, Any]] = field(default_factory=list)
    skipped: list[list[Any]] = field(default_factory=list)  # a file, and why
    notes: list[str] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)  # degrees, where the true directions are known

    def add(self, file: str, recording: Recording, convention: str) -> Annotation:
        annotation = annotate(recording.ambix, recording.rate)
        self.rows.append(
            {
                "file": file,
                "caption": annotation.caption,
                "events": [event.record() for event in annotation.events],
                "duration": round(recording.seconds, 3),
                "rate": recording.rate,
                "convention": convention,
                "warning": recording.warning or None,
                "labels": "generated",
            }
        )
        self.notes += recording.notes
        return annotation


def annotate_folder(settings: AnnotateSettings, context: Context) -> Events:
    target = _save_target(settings)
    found = yield from (_uploaded(settings.data, settings) if settings.data else _generated(settings.seed))
    captions = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in found.rows).encode()
    notes = found.notes[:_MOST_NOTES]
    if len(found.notes) > _MOST_NOTES:
        notes.append(
            f"{len(found.notes) - _MOST_NOTES} more notes are left out. {CAPTIONS} has every warning."
        )
    if target:
        try:
            target.write_bytes(captions)
            notes.append(f"{CAPTIONS} is saved in the folder.")
        except OSError as error:
            notes.append(
                f"{CAPTIONS} could not be saved in the folder: {error.strerror}. The run file has it."
            )
    yield _report(found, notes, captions)


def _save_target(settings: AnnotateSettings) -> Path | None:
    if not settings.save:
        return None
    if settings.data is None or not settings.data.is_dir():
        raise InputError(f"Save in the folder (save) needs a folder. Turn it off, and download {CAPTIONS}.")
    if (target := settings.data / CAPTIONS).exists():
        raise InputError(
            f"{target} exists already, and may hold your edits. Move it away, or leave out --save."
        )
    return target


def _uploaded(data: Path, settings: AnnotateSettings) -> Generator[Progress, None, Findings]:
    found = Findings()
    if not data.is_dir() and data.suffix.lower() in (*AUDIO_SUFFIXES, *VIDEO_SUFFIXES):
        found.add(data.name, read_ambisonics(data, settings.convention), settings.convention)
        return found
    yield Progress(0.0, "Listing the recordings")
    with as_folder(data, RECORDING_SUFFIXES) as folder:
        paths = recordings_in(folder)
        for index, path in enumerate(paths):
            file = path.relative_to(folder).as_posix()
            shown = _printable(file)
            yield Progress(index / len(paths), f"Captioning {shown}")
            try:
                if shown != file:
                    raise InputError("Its name is not valid UTF-8. Rename it.")
                found.add(file, read_ambisonics(path, settings.convention), settings.convention)
            except InputError as error:
                found.skipped.append([shown, str(error)])
                found.notes.append(f"Skipped {shown}: {error}")
    name = data.name or str(data)
    if not paths:
        raise InputError(f"{name} holds no recordings. Put WAV, FLAC, Ogg or video files in it.")
    if not found.rows:
        raise InputError(
            f"No recording in {name} can be read. The first of {len(paths)}: {found.skipped[0][1]}"
        )
    return found


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def _generated(seed: int) -> Generator[Progress, None, Findings]:
    found, rng = Findings(), np.random.default_rng(seed)
    for index in range(_GENERATED_SCENES):
        yield Progress(index / _GENERATED_SCENES, "Captioning generated scenes")
        scene = scenes.random_scene(rng)
        name = f"scene {index + 1} ({' and '.join(source.sound for source in scene.sources)})"
        for event in found.add(name, Recording(scenes.sound_of(scene), RATE, name), "ambix").events:
            heard = np.isfinite(event.azimuth)
            tracked = unit_vector(event.azimuth[heard], event.elevation[heard])
            truths = [source.directions(event.times[heard]) for source in scene.sources]
            found.errors += angle_between(tracked, truths).min(axis=0).tolist()
    found.notes.append("These scenes are generated. Upload a zip to caption your own recordings.")
    return found


def _report(found: Findings, notes: list[str], captions: bytes) -> Report:
    rows, skipped = found.rows, len(found.skipped)
    metrics: dict[str, Any] = {
        "rows": len(rows),
        "skipped": skipped,
        "warnings": sum(bool(row["warning"]) for row in rows),
        "events": sum(len(row["events"]) for row in rows),
        "duration": sum(row["duration"] for row in rows),
    }
    stats = [
        Stat(label="Captioned", value=f"{len(rows):,}", detail=f"{metrics['duration']:,.0f} s of sound"),
        Stat(label="Sound events", value=f"{metrics['events']:,}"),
    ]
    if found.errors:
        metrics["direction_error"] = error = float(np.median(found.errors))
        stats.append(
            Stat(label="Direction error", value=f"{error:.1f}°", detail="median, in scenes with no room")
        )
    views: list[Any] = [_coverage(rows), _captions_table(rows)]
    if skipped:
        views.append(Table(id="skipped", title="Skipped files", columns=["File", "Why"], rows=found.skipped))
    summary = (
        f"Captioned {counted(len(rows), 'recording')}, with {counted(metrics['events'], 'sound event')}."
    )
    summary += f" Skipped {counted(skipped, 'file')}." * bool(skipped)
    summary += f" The convention may be wrong for {metrics['warnings']:,} of them." * bool(
        metrics["warnings"]
    )
    return Report(
        summary=summary, stats=stats, metrics=metrics, views=views, notes=notes, files={CAPTIONS: captions}
    )


def _captions_table(rows: list[dict[str, Any]]) -> Table:
    return Table(
        id="captions",
        title="Generated captions",
        caption=f"{CAPTIONS} has a line for each file, with every event's track too.",
        columns=["File", "Caption"],
        rows=[[row["file"], row["caption"]] for row in rows],
        row_colors=[PALETTE[index % len(PALETTE)] for index in range(len(rows))],
    )


def _coverage(rows: list[dict[str, Any]]) -> Figure:
    """Where the sounds are: a model learns only the directions that its data cover."""
    traces = []
    for index, row in enumerate(rows[:_MOST_DRAWN]):
        points = [point for event in row["events"] for point in event["track"]]
        _, azimuth, elevation = np.reshape(points[:: len(points) // 100 + 1], (-1, 3)).T
        marker = {"color": PALETTE[index % len(PALETTE)], "size": 6, "opacity": 0.7}
        text = plain(row["file"])
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "x": azimuth,
                "y": elevation,
                "marker": marker,
                "name": text,
            }
        )
    around = {"tickvals": [180, 90, 0, -90, -180], "ticktext": ["behind", "left", "front", "right", "behind"]}
    height = {"tickvals": [-90, 0, 90], "ticktext": ["below", "level", "above"]}
    layout = {
        "xaxis": {"range": [186, -186], **around},
        "yaxis": {"range": [-96, 96], **height},
        "showlegend": False,
    }
    limit = f" The first {_MOST_DRAWN} recordings are drawn." * (len(rows) > _MOST_DRAWN)
    return Figure(
        id="coverage",
        title="Where the sounds are",
        caption="Tracked directions on the 360° map, in a colour for each recording. A model learns only the "
        f"directions that its data cover.{limit}",
        figure={"data": traces, "layout": layout},
        wide=True,
    )
