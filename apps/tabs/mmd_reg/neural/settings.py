"""The settings of the neural experiments."""

from pathlib import Path
from typing import Any, Literal

from apps.workbench import Settings, setting, upload
from backend.data.suffixes import CLOUD_SUFFIXES
from backend.installation import PROGRAM

_FORMATS = "PLY, PCD, XYZ, CSV, NPY, OFF, OBJ, STL, LAS or LAZ"

Family = Literal["airplane", "animal", "watering_can", "digger"]


def _family() -> Any:
    return setting(
        "animal",
        "Shape family",
        "The networks have seen none of these. Each seed draws new members. An upload replaces it.",
        labels={
            "airplane": "Airplanes",
            "animal": "Animals",
            "watering_can": "Watering cans",
            "digger": "Diggers",
        },
    )


def _overlap(default: float) -> Any:
    return setting(
        default, "Overlap", "The share of each cloud that the other sees too.", ge=0.3, le=1, step=0.05
    )


def _noise(default: float) -> Any:
    return setting(
        default, "Noise", "Jitter on every point, as a share of the cloud's radius.", ge=0, le=0.2, step=0.005
    )


class NeuralSettings(Settings):
    family: Family = _family()
    angle: float = setting(
        135, "Start angle", "How far the source is turned, in degrees.", ge=0, le=180, step=5
    )
    overlap: float = _overlap(0.8)
    noise: float = _noise(0.01)
    form: Literal["supervised", "unsupervised"] = setting(
        "supervised",
        "Training",
        "The unsupervised network never saw a true pose. It predicts no overlap, so it wants whole clouds.",
        labels={"supervised": "Supervised", "unsupervised": "Unsupervised"},
    )
    source: Path | None = upload("Source cloud", f"The cloud to move: {_FORMATS}.", suffixes=CLOUD_SUFFIXES)
    target: Path | None = upload(
        "Target cloud",
        "The cloud that stays. Two files are aligned as they are; from one, the sliders cut a pair.",
        suffixes=CLOUD_SUFFIXES,
    )
    model: Path | None = upload(
        "Your weights",
        f"A file from “{PROGRAM} train mmd-reg”, in place of the shipped networks.",
        suffixes=(".safetensors",),
        operator=True,
        advanced=True,
    )


class ScaleSettings(Settings):
    first: float = setting(0.8, "First length scale", "Where ℓ starts, in radii.", ge=0.03, le=3, log=True)
    overlap: float = _overlap(0.8)
    noise: float = _noise(0.01)
    masks: bool = setting(
        True, "Overlap masks", "Drop the points that the network takes to be outside the overlap."
    )
    family: Family = _family()
    source: Path | None = upload(
        "Your cloud", f"Cut the pairs from this: {_FORMATS}.", suffixes=CLOUD_SUFFIXES
    )
    steps: int = setting(20, "Steps", "Of gradient descent.", ge=1, le=200, advanced=True)
    pairs: int = setting(8, "Pairs", "Solved at every step.", ge=1, le=64, advanced=True)
