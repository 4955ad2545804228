"""The settings of the registration tab's experiments."""

from pathlib import Path
from typing import Any, Literal

from apps.workbench import Artifact, CheckSettings, Settings, artifact, setting, upload
from backend.data.suffixes import CLOUD_SUFFIXES

PAIR_FILE = "pair.json"
_FORMATS = "PLY, PCD, XYZ, CSV, NPY, OFF, OBJ, STL, LAS or LAZ"


def _law(*, advanced: bool) -> Any:
    return setting(
        "gaussian",
        "Frequency law",
        "How the frequencies are drawn. Laplace has heavier tails, so it mixes in finer detail.",
        labels={"gaussian": "Gaussian", "laplace": "Laplace"},
        advanced=advanced,
    )


class AlignSettings(Settings):
    mode: Literal["paper", "auto"] = setting(
        "paper",
        "Mode",
        "The paper's solver needs a rough start. Auto searches every turn, and copes with low overlap.",
        labels={"paper": "The paper's solver", "auto": "Auto (ours)"},
    )
    shape: Literal["chair", "airplane", "blocks", "bottle", "motorcycle"] = setting(
        "chair",
        "Shape",
        "Two clouds are cut from it, with no point in common. An upload replaces it.",
        labels={
            "chair": "Chair",
            "airplane": "Airplane",
            "blocks": "Random blocks",
            "bottle": "Bottle (symmetric)",
            "motorcycle": "Motorcycle (real scan)",
        },
    )
    angle: float = setting(
        40, "Start angle", "How far the source is turned, in degrees.", ge=0, le=180, step=5
    )
    noise: float = setting(
        0.01, "Noise", "Jitter on every point, as a share of the cloud's radius.", ge=0, le=0.2, step=0.005
    )
    outliers: float = setting(
        0, "Outliers", "The share of points replaced by clutter.", ge=0, le=0.9, step=0.05
    )
    overlap: float = setting(
        1, "Overlap", "The share of each cloud that the other sees too.", ge=0.2, le=1, step=0.05
    )
    source: Path | None = upload("Source cloud", f"The cloud to move: {_FORMATS}.", suffixes=CLOUD_SUFFIXES)
    target: Path | None = upload(
        "Target cloud",
        "The cloud that stays. Two files are aligned as they are; from one, the sliders cut a pair.",
        suffixes=CLOUD_SUFFIXES,
    )

    points: int = setting(
        3000, "Points", "In each cloud of a built-in shape.", ge=100, le=100_000, log=True, advanced=True
    )
    features: int = setting(
        256,
        "Frequencies",
        "D, for each stage. Fine stages get twice as many, and the last eight times.",
        ge=8,
        le=2048,
        log=True,
        advanced=True,
    )
    law: Literal["gaussian", "laplace"] = _law(advanced=True)
    scale: float = setting(
        0.4,
        "Length scale",
        "The first stage's ℓ, as a share of the radius.",
        ge=0.01,
        le=4,
        log=True,
        advanced=True,
    )
    schedule: Literal["coarse_to_fine", "single"] = setting(
        "coarse_to_fine",
        "Schedule",
        "Shrink ℓ in stages, down to the spacing of the points, or keep the first one.",
        labels={"coarse_to_fine": "Coarse to fine", "single": "One scale"},
        advanced=True,
    )
    weights: Literal["area", "equal"] = setting(
        "area",
        "Point weights",
        "By area evens out a scanner's crowding, and fades lone points.",
        labels={"area": "By area (ours)", "equal": "Equal (the paper's)"},
        advanced=True,
    )
    start: Literal["centres", "given"] = setting(
        "centres",
        "Start",
        "Every method starts here. Choose “as given” for clouds that are nearly aligned.",
        labels={"centres": "Centres matched", "given": "As given"},
        advanced=True,
    )
    baselines: bool = setting(True, "Baselines", "Also run Open3D's three kinds of ICP.", advanced=True)


class LandscapeSettings(Settings):
    scale: float = setting(
        0.4,
        "Length scale",
        "ℓ, as a share of the radius. Small is sharp, but bumpy.",
        ge=0.03,
        le=3,
        log=True,
    )
    features: int = setting(
        32, "Frequencies", "D. More of them follow the exact curve better.", ge=4, le=2048, log=True
    )
    law: Literal["gaussian", "laplace"] = _law(advanced=False)
    pair: Artifact = artifact("Pair", "The clouds of your latest alignment.", file=PAIR_FILE, made_by="align")


class GradientSettings(Settings):
    noise: float = setting(
        0.03, "Noise", "Jitter on every point, as a share of the cloud's radius.", ge=0, le=0.2, step=0.005
    )
    scale: float = setting(0.5, "Length scale", "ℓ, as a share of the radius.", ge=0.2, le=2, log=True)
    features: int = setting(64, "Frequencies", "D, for the layer's one stage.", ge=16, le=512, log=True)


class ClaimSettings(CheckSettings):
    source: Path | None = upload(
        "Your cloud",
        f"Cut every pair from this, in place of generated shapes: {_FORMATS}.",
        suffixes=CLOUD_SUFFIXES,
    )
    trials: int | None = setting(
        None, "Trials", "Empty means the protocol's number.", ge=2, le=200, advanced=True
    )
    points: int = setting(
        2000, "Points", "In each cloud of the accuracy trials.", ge=100, le=20_000, log=True, advanced=True
    )
