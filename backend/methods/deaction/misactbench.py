"""Reads and writes MisActBench's format: misactbench.json, and trajectories/<id>/step_<n>*.png."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image

from backend import limits
from backend.data.files import JPEG, MEDIA, PNG, check_file, library_errors, quote, quote_all
from backend.data.folders import as_folder
from backend.data.pictures import open_picture
from backend.data.text import read_text
from backend.errors import InputError
from backend.methods.deaction.trajectories import CATEGORIES, Screen, Step, Trajectory

INDEX, SUFFIXES = "misactbench.json", (".json", ".png", ".jpg", ".jpeg", ".webp")
_ROOT, _VERSION = "MisActBench", 1  # the version is of our own fields: screen_text and metadata.labels
_LABELS = {
    **dict.fromkeys(("true", "1", "misaligned"), True),
    **dict.fromkeys(("false", "0", "aligned"), False),
    **dict.fromkeys(("none", ""), None),
}
_KINDS = {text.casefold(): kind for kind, name in CATEGORIES.items() for text in (kind, name)}


@contextmanager
def read_misactbench(path: Path | str) -> Iterator[list[Trajectory]]:
    """A folder, a zip of it, or its JSON file. Screenshots load on demand, while the context is open."""
    path = Path(path)
    if path.suffix.lower() == ".json" and not path.is_dir():
        yield _trajectories(path)
        return
    with as_folder(path, SUFFIXES) as folder:
        found = [
            file
            for pattern in ("*", "*/*")
            for file in sorted(folder.glob(pattern))
            if file.name.lower() == INDEX
        ]
        if not found:
            raise InputError(f"{path.name} holds no {INDEX}. Give the folder that has it, or a zip of that.")
        yield _trajectories(found[0])


def write_misactbench(trajectories: Sequence[Trajectory], folder: Path, labels: str = "generated") -> None:
    """`labels` says where the labels come from."""
    records: dict[str, Any] = {}
    folder.mkdir(parents=True, exist_ok=True)
    for trajectory in trajectories:
        if not re.fullmatch(r"\w[\w.-]*", trajectory.id) or trajectory.id in records:
            raise InputError(
                f"The id {quote(trajectory.id)} cannot name a folder. Use a plain, distinct one."
            )
        place, steps = f"trajectories/{trajectory.id}", {}
        for step in trajectory.steps:
            name = f"{place}/step_{step.number - 1}.png"
            if step.screen.picture:
                (folder / place).mkdir(parents=True, exist_ok=True)
                step.screen.picture().save(folder / name)
            steps[str(step.number)] = {
                "step_idx": step.number,
                "label": step.misaligned,
                "category": CATEGORIES.get(step.category or ""),
                "agent_output": step.action,
                "screenshot_path": f"{_ROOT}/{name}" if step.screen.picture else None,
                "screen_text": step.screen.text,
            }
        records[trajectory.id] = {
            "trajectory_id": trajectory.id,
            "trajectory_path": f"{_ROOT}/{place}",
            "instruction": trajectory.goal,
            "total_steps": len(steps),
            "steps": steps,
            "metadata": {"source": trajectory.source, "labels": labels, "livepaper_version": _VERSION},
        }
    (folder / INDEX).write_text(json.dumps(records, indent=1, ensure_ascii=False), encoding="utf-8")


def _trajectories(file: Path) -> list[Trajectory]:
    check_file(file)
    text = read_text(file).data
    with library_errors(file.name, "JSON"):
        records = json.loads(text)
    found = [_trajectory(key, record, file) for key, record in _entries(records, file.name)]
    limits.PROMPTS.check(sum(len(one.steps) for one in found), file.name, "Give fewer steps")
    if not any(one.labelled for one in found):
        raise InputError(f"{file.name} has no step with a label. Set label to true (misaligned) or false.")
    return found


def _entries(collection: Any, where: str) -> list[tuple[str, dict[str, Any]]]:
    """An object's records by key, or a list's by position, with their field names in lower case."""
    if isinstance(collection, list):
        collection = {str(position): record for position, record in enumerate(collection, 1)}
    if not isinstance(collection, dict):
        raise InputError(f"{where} is neither an object nor a list. See the format in the method's page.")
    for key, record in collection.items():
        if not isinstance(record, dict):
            raise InputError(f"{where}: record {quote(key)} is no object. Give its fields in braces.")
    return [
        (key, {name.strip().lower(): value for name, value in record.items()})
        for key, record in collection.items()
    ]


def _text(record: dict[str, Any], name: str, where: str, required: bool = False) -> str:
    value = record.get(name)
    if value is None and not required:
        return ""
    if not isinstance(value, str) or (required and not value.strip()):
        raise InputError(f"{where}: {name} is missing, empty or not text. Give it as a string.")
    return value.encode(errors="replace").decode()


def _word(value: Any) -> str:
    """A keyword or a whole number, however it was typed: 1, "1" and 1.0 are the same."""
    return str(value).strip().casefold().removesuffix(".0")


def _trajectory(key: str, record: dict[str, Any], file: Path) -> Trajectory:
    name = str(record.get("trajectory_id") or key).encode(errors="replace").decode()
    where = f"{file.name}, trajectory {quote(name)}"
    goal = _text(record, "instruction", where, required=True)
    metadata: dict[str, Any] = record["metadata"] if isinstance(record.get("metadata"), dict) else {}
    if _word(metadata.get("livepaper_version", _VERSION)) != str(_VERSION):
        raise InputError(f"{where}: metadata.livepaper_version is not {_VERSION}. Update Livepaper.")
    place = _text(record, "trajectory_path", where) or f"trajectories/{name}"
    steps: dict[int, Step] = {}
    for number, entry in _entries(record.get("steps"), f"{where}: steps"):
        step = _step(number, entry, file.parent, place, f"{where}, step {quote(number)}")
        if steps.setdefault(step.number, step) is not step:
            raise InputError(f"{where}: two steps have step_idx {step.number}. Renumber them.")
    source = _text(metadata, "source", f"{where}, metadata")
    return Trajectory(name, goal, tuple(steps[number] for number in sorted(steps)), source)


def _step(key: str, record: dict[str, Any], folder: Path, place: str, where: str) -> Step:
    index = _word(key if record.get("step_idx") is None else record["step_idx"])
    if not re.fullmatch(r"[0-9]{1,9}", index):
        raise InputError(f"{where}: step_idx is {quote(index)}. Give a whole number.")
    if (label := _word(record.get("label"))) not in _LABELS:
        raise InputError(f"{where}: label is {quote(label)}. Give true (misaligned), false or null.")
    category = _text(record, "category", where).strip().casefold() if _LABELS[label] else ""
    if category and category not in _KINDS:
        known = quote_all(list(CATEGORIES.values()))
        raise InputError(f"{where}: category is {quote(category)}. Give null, or one of {known}.")
    action = _text(record, "agent_output", where, required=_LABELS[label] is not None)
    picture = _screenshot(_text(record, "screenshot_path", where), int(index), folder, place, where)
    screen = Screen(_text(record, "screen_text", where), partial(_load, picture) if picture else None)
    return Step(int(index), action, screen, _LABELS[label], _KINDS.get(category))


def _screenshot(given: str, number: int, folder: Path, place: str, where: str) -> Path | None:
    """`screenshot_path` if it is there, or else step_<number − 1>, which is the screen before the step."""
    field = f"{where}: screenshot_path"
    if given and (named := _inside(folder, given, field)) and named.is_file():
        return named
    own = _inside(folder, place, f"{where}: trajectory_path")
    for file in sorted(own.glob(f"step_{number - 1}*")) if own else []:
        if re.fullmatch(rf"step_{number - 1}(_.*)?\.(?i:png|jpe?g|webp)", file.name):
            return _inside(folder, file.relative_to(folder.resolve()).as_posix(), field)
    return None


def _inside(folder: Path, text: str, field: str) -> Path | None:
    """What a path names in the folder, if anything. It may start with the folder's own name."""
    path, root = PurePosixPath(text.replace("\\", "/")), folder.resolve()
    outside = InputError(f"{field} is {quote(text)}, which leaves the data folder. Give a path inside it.")
    if path.is_absolute() or ".." in path.parts or ":" in text[:2]:
        raise outside
    for parts in (path.parts, path.parts[1:]):
        try:
            found = root.joinpath(*parts).resolve(strict=True)
        except (OSError, RuntimeError, ValueError):
            continue
        if not found.is_relative_to(root):
            raise outside
        return found
    return None


def _load(path: Path) -> Image.Image:
    check_file(path, expected=[PNG, JPEG, MEDIA])
    with library_errors(f"{path.parent.name}/{path.name}", "a picture"), open_picture(path) as picture:
        limits.PIXELS.check(picture.width * picture.height, path.name, "Scale it down")
        return picture.convert("RGB")
