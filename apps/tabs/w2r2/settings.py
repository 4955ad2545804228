from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from apps.tabs.w2r2.preview import domain_preview
from apps.workbench import Arms, CheckSettings, HeaderRow, Settings, column, header_row, setting, upload
from backend.data.suffixes import ARRAY_SUFFIXES, TABLE_SUFFIXES

ARMS = Arms(
    w2r2="W²R²",
    unweighted="WRR, same λ",
    wrr="WRR, tuned λ",
    deepjdot="DeepJDOT",
    dann="DANN",
    jumbot="JUMBOT",
    nearest="Nearest neighbour",
    no_loss_in_cost="No ℓ in the cost",
    no_source_loss="No unweighted loss",
    source_only="Source only",
)
LEADS = ("w2r2", "unweighted", "wrr", "source_only")  # what every run compares
Rival = Literal["deepjdot", "dann", "jumbot", "nearest", "no_loss_in_cost", "no_source_loss"]
RIVALS: tuple[Rival, ...] = ("deepjdot", "dann", "jumbot")
LEAST_PENALTY, MOST_PENALTY = 0.01, 100


class ProblemSettings(Settings):
    """The user's data, the model and the schedule, which all methods share."""

    source: Path | None = upload(
        "Your source",
        "Labelled examples: a table, or an NPZ or MAT file. It replaces the built-in shift.",
        suffixes=(*TABLE_SUFFIXES, *ARRAY_SUFFIXES),
        preview=domain_preview,
    )
    label: str | None = column(
        "Label", "The source's column or variable of classes. Empty guesses, and says which.", of="source"
    )
    target: Path | None = upload(
        "Your target",
        "Examples to predict, with the same features. Labels are optional, and only used for scoring.",
        suffixes=(*TABLE_SUFFIXES, *ARRAY_SUFFIXES),
        preview=domain_preview,
    )
    target_label: str | None = column(
        "Target's label", "Only if its name differs from the source's.", of="target", advanced=True
    )
    header: HeaderRow = header_row()
    scaling: Literal["pooled", "each"] = setting(
        "pooled",
        "Standardise your features",
        "For every method alike. Scaling each file by itself already removes some shifts.",
        labels={"pooled": "over both files", "each": "in each file"},
        advanced=True,
    )
    pretraining_steps: int = setting(
        300, "Pretraining steps", "On the source alone.", ge=1, le=20_000, log=True, advanced=True
    )
    steps: int = setting(
        300, "Adaptation steps", "Every method takes as many.", ge=1, le=20_000, log=True, advanced=True
    )
    batch_size: int = setting(
        64, "Batch size", "Points from each domain in one step.", ge=4, le=512, log=True, advanced=True
    )
    learning_rate: float = setting(
        0.003, "Learning rate", "Adam's, for every method.", ge=1e-5, le=10, log=True, advanced=True
    )
    alignment_rate: float | None = setting(
        None,
        "Alignment rate",
        "Gives the alignment term an SGD step of its own, as the authors do. Empty takes one joint step.",
        ge=1e-5,
        le=10,
        advanced=True,
    )
    loss: Literal["hinge", "cross_entropy", "euclidean"] = setting(
        "hinge",
        "Loss ℓ",
        "The authors train with the hinge. Only the Euclidean loss is a metric.",
        labels={"cross_entropy": "cross-entropy", "euclidean": "Euclidean"},
        advanced=True,
    )
    hidden: int = setting(
        128,
        "Hidden units",
        "In each of two layers. 0 is a linear model.",
        ge=0,
        le=512,
        step=16,
        advanced=True,
    )
    score_on: Literal["test", "validation"] = setting(
        "test",
        "Score on",
        "For the built-in digits. Use validation while you choose settings.",
        advanced=True,
    )

    @model_validator(mode="after")
    def _files_come_in_pairs(self) -> Self:
        if (self.source is None) != (self.target is None):
            missing = "target" if self.target is None else "source"
            raise ValueError(f"{missing} is missing. Give both a source and a target file, or neither.")
        if self.source is None and (self.label or self.target_label):
            raise ValueError(
                "label and target_label belong to your files. Give source and target, or clear them."
            )
        return self


class ShiftSettings(Settings):
    """What only the default experiment varies."""

    shift: Literal["digits", "gradual", "jump", "none"] = setting(
        "digits",
        "Shift",
        "The source is MNIST. This chooses the target.",
        labels={
            "digits": "Other writers' digits",
            "gradual": "Gradual rotation",
            "jump": "Sudden rotation",
            "none": "Same pictures",
        },
    )
    angle: float = setting(
        45, "Angle", "For rotations. A gradual one spreads from 0 to this many degrees.", ge=0, le=180, step=5
    )
    label_shift: float = setting(
        0.8,
        "Label shift",
        "The share that five of the built-in target's classes lose.",
        ge=0,
        le=1,
        step=0.05,
    )
    source_penalty: float = setting(
        0.3,
        "Price of reweighting ρ₁",
        "Low is nearest-neighbour matching, and high is balanced. Try 1 if the class shares are alike.",
        ge=LEAST_PENALTY,
        le=MOST_PENALTY,
        log=True,
    )
    strength: float = setting(
        1.0, "Strength λ", "How hard matched outputs are pulled together.", ge=0.01, le=10, log=True
    )
    rivals: tuple[Rival, ...] = setting(
        RIVALS,
        "Baselines and ablations",
        "They run beside W²R², WRR and source only.",
        labels=ARMS.labels,
        advanced=True,
    )
    target_penalty: float = setting(
        100,
        "Price of leaving targets out ρ₂",
        "High matches every target point.",
        ge=1,
        le=1000,
        log=True,
        advanced=True,
    )
    solver: Literal["sinkhorn", "mm"] = setting(
        "sinkhorn",
        "Solver",
        "The authors' majorisation-minimisation gives nearly the same plan, and is far slower.",
        labels={"sinkhorn": "Sinkhorn", "mm": "MM"},
        advanced=True,
    )


class AdaptSettings(ProblemSettings, ShiftSettings):
    pass


class ClaimSettings(ProblemSettings, CheckSettings):
    pass
