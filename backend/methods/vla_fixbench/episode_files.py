"""Episodes on disk: episodes.jsonl and pictures, in a zip or a folder."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image
from pydantic import Field, ValidationError

from backend.data.files import check_file, quote
from backend.data.folders import as_folder, files_in
from backend.data.pictures import central_square
from backend.data.tables.json_records import json_values
from backend.data.text import read_text
from backend.errors import InputError
from backend.limits import EPISODES, FOLDER_FILES
from backend.methods.vla_fixbench import scene
from backend.methods.vla_fixbench.diagnosis import Clip, Diagnosis, Repair
from backend.methods.vla_fixbench.episodes import Episode
from backend.methods.vla_fixbench.faults import GROUPS, Group, Record, Scenario
from backend.methods.vla_fixbench.takes import Stage

VERSION, INDEX = 1, "episodes.jsonl"
MOST_FRAMES = 500
_LISTS, _PICTURES = (".jsonl", ".json"), (".png", ".jpg", ".jpeg", ".webp")
_Metres = Annotated[float, Field(ge=-10, le=10)]


class _Repair(Record):
    stop: int
    rollback: int
    offset: tuple[int, int, int] = (0, 0, 0)


class _Labels(Record):
    fault: Group
    severity: int = Field(ge=0, le=3)
    subtasks: tuple[bool, bool, bool]
    repair: _Repair | None = None


class _Line(Record):
    version: Literal[1] = 1
    scenario: Scenario | None = None
    instruction: str = Field("", max_length=1000)
    frames: list[str] = Field(default_factory=list, max_length=MOST_FRAMES)
    readings: list[tuple[_Metres, _Metres, _Metres, _Metres]] = Field(default_factory=list)
    stages: list[Stage] = Field(default_factory=list)
    labels: _Labels | None = None


class EpisodeWriter:
    """Collects episodes, and gives them as a zip."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._pictures: dict[str, bytes] = {}

    def add(self, episode: Episode) -> None:
        names = [f"frames/{len(self._lines) + 1:04}/{frame:02}.png" for frame in range(len(episode.clip))]
        for name, pixels in zip(names, episode.clip.pictures, strict=True):
            Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG", compress_level=2)
            self._pictures[name] = buffer.getvalue()
        line = {
            "version": VERSION,
            "instruction": episode.clip.instruction,
            "scenario": episode.scenario and episode.scenario.model_dump(),
            "labels": asdict(episode.labels),
            "stages": episode.stages,
            "frames": names,
            "readings": episode.clip.readings.tolist(),
        }
        self._lines.append(json.dumps(line) + "\n")

    def to_bytes(self) -> bytes:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, data in {INDEX: "".join(self._lines).encode(), **self._pictures}.items():
                archive.writestr(zipfile.ZipInfo(name), data)
        return buffer.getvalue()


def read_episodes(path: Path | str) -> list[Episode | Scenario]:
    """A zip, a folder, or the list itself. A record with no frames gives its scenario."""
    path = Path(path)
    if path.suffix.lower() in _LISTS and not path.is_dir():
        return _read(path, path.name, pictures=None)
    with as_folder(path, _LISTS + _PICTURES) as folder:
        lists = files_in(folder, _LISTS)
        named = [file for file in lists if file.name.lower() == INDEX] or lists
        if len(named) != 1:
            raise InputError(
                f"{path.name} holds {len(named)} lists of episodes. Give it one, called {INDEX}."
            )
        root = named[0].parent
        pictures = {file.relative_to(root).as_posix().lower(): file for file in files_in(root, _PICTURES)}
        return _read(named[0], f"{path.name}, {named[0].name}", pictures)


def _read(path: Path, name: str, pictures: dict[str, Path] | None) -> list[Episode | Scenario]:
    check_file(path)
    records = list(_records(read_text(path).data.decode(), name))
    if not records:
        raise InputError(f"{name} holds no episodes. Write one JSON object on each line.")
    EPISODES.check(len(records), name, "Split it")
    places = [f"{name}, record {number:,}" for number in range(1, len(records) + 1)]
    lines = [_validated(record, place) for record, place in zip(records, places, strict=True)]
    FOLDER_FILES.check(sum(len(line.frames) for line in lines), name, "Split it")
    return [_case(line, place, pictures) for line, place in zip(lines, places, strict=True)]


def _records(document: str, name: str) -> Iterator[Any]:
    for value in json_values(document, name):
        if isinstance(value, dict) and isinstance(value.get("episodes"), list):
            value = value["episodes"]
        yield from value if isinstance(value, list) else [value]


def _tidy(value: Any, key: str = "", depth: int = 0) -> Any:
    """Keys and fixed words in their usual letter case. A null field counts as left out."""
    if depth > 4:
        return value
    if isinstance(value, dict):
        items = ((name.strip().lower(), item) for name, item in value.items() if item is not None)
        return {name: _tidy(item, name, depth + 1) for name, item in items}
    if isinstance(value, list):
        return [_tidy(item, key, depth + 1) for item in value]
    if isinstance(value, str) and key in ("fault", "name", "target", "stages"):
        word = value.strip()
        return word.upper() if word.upper() in GROUPS else word.lower()
    return value


def _validated(record: Any, place: str) -> _Line:
    if not isinstance(record, dict):
        raise InputError(f"{place} is {quote(json.dumps(record))}, not an object. Write it as {{...}}.")
    try:
        return _Line.model_validate(_tidy(record))
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        cause = {"missing": "is missing. Add it", "extra_forbidden": "is not known. Rename or remove it"}.get(
            problem["type"], f"is {quote(str(problem['input']))}. {problem['msg']}"
        )
        raise InputError(f"{place}, field {quote(field, 80)} {cause}.") from None


def _case(line: _Line, place: str, pictures: dict[str, Path] | None) -> Episode | Scenario:
    def refuse(field: str, cause: str) -> InputError:
        return InputError(f"{place}, field {field!r} {cause}.")

    if line.scenario and (not line.frames or pictures is None):
        return line.scenario
    if not line.frames:
        raise refuse("frames", "is missing. Give frames and labels, or a scenario")
    if pictures is None:
        raise refuse("frames", "names pictures. Give a zip or a folder that holds them and the list")
    if line.labels is None:
        raise refuse("labels", "is missing. Add its fault, severity and subtasks")
    if not (instruction := line.instruction.strip() or (line.scenario and line.scenario.instruction)):
        raise refuse("instruction", "is missing. Say what the robot was told")
    for field, values in (("readings", line.readings), ("stages", line.stages)):
        if values and len(values) != len(line.frames):
            raise refuse(field, f"has {len(values)} entries for {len(line.frames)} frames. Give one for each")
    repair = Repair(**line.labels.repair.model_dump()) if line.labels.repair else None
    if repair and (flaw := repair.flaw(len(line.frames))):
        raise refuse("labels.repair", f"cannot be carried out: its {flaw}. Frames count from 0")
    frames = []
    for index, frame in enumerate(line.frames):
        if (file := pictures.get(str(PurePosixPath(frame.strip().replace("\\", "/"))).lower())) is None:
            raise refuse(f"frames.{index}", f"names {quote(frame)}, which is not beside the list. Add it")
        try:
            frames.append(central_square(file, scene.SIDE))
        except InputError as error:
            raise refuse(f"frames.{index}", f"cannot be used: {str(error).rstrip('.')}") from None
    readings = np.array(line.readings) if line.readings else np.zeros((len(frames), 4))
    labels = Diagnosis(line.labels.fault, line.labels.severity, line.labels.subtasks, repair)
    return Episode(Clip(instruction, np.array(frames), readings), labels, tuple(line.stages), line.scenario)
