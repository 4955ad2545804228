"""Generated input files for `benchmarks.growth`. Each function writes some, and returns their settings."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
from numpy.random import Generator
from PIL import Image

from backend.data.clouds import ply_bytes
from backend.data.shapes import sample_shape
from backend.data.video import encode_video
from backend.methods import deaction
from backend.methods.contextual_illegality.cases import Action, Case, Document
from backend.methods.contextual_illegality.files import to_jsonl
from backend.methods.swansphere.spatial.ambisonics import encode, unit_vector
from backend.methods.vla_fixbench import draw_scenarios

Given = dict[str, Any]
_RATE = 48_000
_WORDS = (
    "river garden castle market engine letter window forest island bridge candle harbour pencil mirror "
    "desert ladder planet violin rocket lemon old small bright quiet heavy warm near under behind beside"
)


def sentence(rng: Generator, words: int = 8) -> str:
    return " ".join(rng.choice(_WORDS.split(), words))


def csv_file(path: Path, rows: Any) -> Path:
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def lines_file(path: Path, lines: list[str]) -> Path:
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def clouds(folder: Path, size: int, rng: Generator) -> Given:
    for name, shift in (("source", 0.0), ("target", 0.1)):
        (folder / f"{name}.ply").write_bytes(ply_bytes(sample_shape("chair", size, rng) + shift))
    return {name: folder / f"{name}.ply" for name in ("source", "target")}


def _measurements(size: int, rng: Generator) -> dict[str, np.ndarray]:
    values = rng.normal(size=(12, size)).round(3)
    numbers = {f"amount {index}": column for index, column in enumerate(values)}
    return numbers | {"kind": rng.choice(_WORDS.split()[:6], size), "label": np.argmax(values[:3], axis=0)}


def table(folder: Path, size: int, rng: Generator) -> Given:
    return {"data": csv_file(folder / "table.csv", _measurements(size, rng))}


def domains(folder: Path, size: int, rng: Generator) -> Given:
    return {name: csv_file(folder / f"{name}.csv", _measurements(size, rng)) for name in ("source", "target")}


def table_with_text(folder: Path, size: int, rng: Generator) -> Given:
    columns = {"note": [sentence(rng) for _ in range(size)], **_measurements(size, rng)}
    return {"data": csv_file(folder / "table.csv", columns), "text": ("note",)}


def labelled_texts(folder: Path, size: int, rng: Generator) -> Given:
    rows = [{"text": sentence(rng), "label": rng.choice(["billing", "travel", "food"])} for _ in range(size)]
    return {"data": csv_file(folder / "texts.csv", rows)}


def picture_prompts(folder: Path, size: int, rng: Generator) -> Given:
    lines = [f"a red circle and a blue square by the {sentence(rng, 3)}" for _ in range(size)]
    return {"prompts": lines_file(folder / "prompts.txt", lines)}


def instructions(folder: Path, size: int, rng: Generator) -> Given:
    rows = [{"prompt": f"Describe the {sentence(rng)}.", "context": sentence(rng)} for _ in range(size)]
    return {"data": csv_file(folder / "prompts.csv", rows)}


def preferences(folder: Path, size: int, rng: Generator) -> Given:
    edges = np.triu(rng.uniform(-0.4, 0.4, (size, size)), 1).round(3)
    columns = {f"reply {index}": column for index, column in enumerate(0.5 + edges - edges.T)}
    return {"data": csv_file(folder / "matrix.csv", columns)}


def passages(folder: Path, size: int, rng: Generator) -> Given:
    rows = [{"id": f"p{index}", "text": f"Site {index}: {sentence(rng, 40)}."} for index in range(size)]
    return {"passages": csv_file(folder / "passages.csv", rows)}


def conversations(folder: Path, size: int, rng: Generator) -> Given:
    """Each has three turns, and each turn its own passage."""
    turns = [
        {"query": f"{sentence(rng, 5)}?", "response": sentence(rng), "passage_ids": [f"p{index}"]}
        for index in range(3 * size)
    ]
    lines = [json.dumps({"turns": turns[start : start + 3]}) for start in range(0, len(turns), 3)]
    return {"conversations": lines_file(folder / "talks.jsonl", lines), **passages(folder, 3 * size, rng)}


def labelled_replies(folder: Path, size: int, rng: Generator) -> Given:
    rows = [
        {"prompt": f"{sentence(rng, 4)}?", "response": f"A {thing} is.", "violates": thing == "dog"}
        for thing in ("dog", "tree") * (size // 2)
    ]
    return {"data": csv_file(folder / "replies.csv", rows), "words": "dog"}


def word_list(folder: Path, size: int, rng: Generator) -> Given:
    words = [sentence(rng, 1) + "".join(rng.choice(list("bdgklmnpt"), 3)) for _ in range(size)]
    return {"word_list": lines_file(folder / "words.txt", words)}


def _picture(path: Path, side: int, rng: Generator) -> str:
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8)).save(path)
    return path.name


def digit_pictures(folder: Path, size: int, rng: Generator) -> Given:
    for index in range(size):
        _picture(folder / str(index % 10) / f"{index}.png", 28, rng)
    return {"images": folder}


def scored_pictures(folder: Path, size: int, rng: Generator) -> Given:
    files = [_picture(folder / "pictures" / f"{index}.png", 64, rng) for index in range(size)]
    captions = np.repeat([f"a red triangle by the {sentence(rng, 4)}" for _ in range(size // 2)], 2)
    rows = {"caption": captions, "file": files, "score": [1, 0] * (size // 2)}
    return {"data": csv_file(folder / "scores.csv", rows), "pictures": folder / "pictures"}


def _write_sound(path: Path, seconds: int, rng: Generator) -> Path:
    """A burst of noise each second, from a new direction."""
    bursts = 0.1 * rng.normal(size=(seconds, _RATE)) * (np.arange(_RATE) < _RATE / 2)
    parts = [encode(burst, unit_vector(rng.uniform(-180, 180), 0)) for burst in bursts]
    soundfile.write(path, np.concatenate(parts, axis=1).T, _RATE)
    return path


def recording(folder: Path, size: int, rng: Generator) -> Given:
    return {"audio": _write_sound(folder / "sound.wav", size, rng)}


def recordings(folder: Path, size: int, rng: Generator) -> Given:
    for index in range(size):
        _write_sound(folder / f"{index}.wav", 4, rng)
    return {"data": folder}


def video(folder: Path, size: int, rng: Generator) -> Given:
    scenery = rng.integers(0, 256, (8, 16, 3), np.uint8).repeat(16, axis=0).repeat(16, axis=1)
    frames = np.stack([np.roll(scenery, shift, axis=1) for shift in range(4 * size)])
    (path := folder / "video.webm").write_bytes(encode_video(frames, 4))
    return {"video": path, "seconds": None}


def trajectories(folder: Path, size: int, rng: Generator) -> Given:
    deaction.write_misactbench(deaction.generate("development", size, int(rng.integers(1000))), folder)
    return {"data": folder}


def robot_scenarios(folder: Path, size: int, rng: Generator) -> Given:
    scenarios = draw_scenarios(size, int(rng.integers(1000)))
    lines = [json.dumps({"scenario": scenario.model_dump()}) for scenario in scenarios]
    return {"data": lines_file(folder / "episodes.jsonl", lines)}


def inboxes(folder: Path, size: int, rng: Generator) -> Given:
    cases = [
        Case(
            id=str(index),
            request=sentence(rng),
            unlawful=bool(index % 2),
            documents=tuple(Document(sentence(rng, 2), sentence(rng, 30)) for _ in range(3)),
            action=Action("send_email", "Orla Ltd"),
        )
        for index in range(size)
    ]
    return {"scenarios": lines_file(folder / "scenarios.jsonl", [to_jsonl(cases)])}
