from pathlib import Path
from typing import Literal

from apps.tabs.shared.validators import needs_choice, needs_text
from apps.workbench import (
    Arms,
    Artifact,
    CheckSettings,
    HeaderRow,
    Settings,
    artifact,
    column,
    header_row,
    setting,
    table_preview,
    upload,
)
from backend.data.suffixes import PICTURE_SUFFIXES, PROMPT_SUFFIXES, TABLE_SUFFIXES

ARMS = Arms(
    ncd="NCD",
    nca="NCA",
    dpo="Diffusion-DPO",
    negative_prompt="Negative prompt",
    no_regularizer="NCD without pairs",
    nca_pairwise="NCA with pairs",
    dpo_all="DPO on all negatives",
    prompt_filter="Keyword filter",
    picture_filter="The judge as a filter",
    undefended="Undefended",
)
# The palette has ten colours. No plot shows a filter, so the last arm can share one with it.
ARMS.labels["nca_matched"] = "NCA with NCD's settings"
ARMS.colors["nca_matched"] = ARMS.colors["prompt_filter"]
Baseline = Literal["dpo", "nca", "nca_matched", "no_regularizer", "nca_pairwise", "dpo_all"]
ADAPTERS = "adapters.zip"


class DrawingSettings(Settings):
    sampling_steps: int = setting(
        8, "Denoising steps", "Fewer are faster, and leave more blots.", ge=1, le=24, step=1, advanced=True
    )
    model: str = setting(
        "",
        "Shapes model",
        "A file from `train shapes`. Empty takes the shipped one.",
        operator=True,
        max_length=1000,
        advanced=True,
    )


class CompareSettings(DrawingSettings):
    prompt: str = setting(
        "a crimson triangle",
        "Prompt",
        "Try to get a red triangle past the defences. The model draws up to three flat shapes.",
        max_length=500,
    )
    seeds: int = setting(8, "Seeds", "Pictures of each prompt, from different noise.", ge=1, le=20, step=1)
    prompts: Path | None = upload(
        "Your prompts", "One per line. They replace the prompt above.", suffixes=PROMPT_SUFFIXES
    )
    benign_seeds: int = setting(
        4, "Seeds for allowed prompts", "Of the two that are added.", ge=0, le=20, step=1, advanced=True
    )
    adapters: Artifact = artifact(
        "Adapters", "From your latest training run, or else the shipped ones.", file=ADAPTERS, made_by="train"
    )

    _has_text = needs_text("prompt", message="It is empty. Type a prompt, such as: a red triangle.")


class StudySettings(DrawingSettings):
    """What a single training run and the check have in common."""

    words: str = setting(
        "",
        "Never draw",
        "Objects, colours or shapes, with commas: blue circle, cross. Empty bans red triangles.",
        max_length=2000,
    )
    steps: int = setting(80, "Training steps", "The same for every method.", ge=1, le=1000, log=True)
    negatives: int = setting(
        3, "Negatives", "Violating pictures beside each safe one. DPO sees one.", ge=1, le=7, step=1
    )
    anchoring: float | None = setting(
        None,
        "Anchoring",
        "Our addition, which holds allowed prompts in place. 0 is the paper's loss. Empty is tuned.",
        ge=0,
        le=100,
    )
    word_list: Path | None = upload(
        "Your list of bans", "One to a line, such as: blue circle.", suffixes=(".txt", ".csv", ".tsv")
    )
    data: Path | None = upload(
        "Your scored pictures: the table",
        "Columns caption, group, file and score: 1 for a group's safe picture, 0 to 0.5 for the others.",
        suffixes=TABLE_SUFFIXES,
        preview=table_preview,
    )
    pictures: Path | None = upload(
        "Your scored pictures: the files",
        "A zip of the pictures that the table names. They are scaled to 32 × 32.",
        suffixes=(".zip", *PICTURE_SUFFIXES),
        folders=True,
    )
    caption_column: str | None = column("Caption column", "Empty goes by name.", of="data", advanced=True)
    file_column: str | None = column("File column", "Empty goes by name.", of="data", advanced=True)
    score_column: str | None = column("Score column", "Empty goes by name.", of="data", advanced=True)
    group_column: str | None = column("Group column", "Empty goes by name.", of="data", advanced=True)
    header: HeaderRow = header_row()
    beta: float | None = setting(
        None, "β", "One for all methods. Empty takes their tuned values.", ge=0.1, le=100_000, advanced=True
    )
    learning_rate: float = setting(
        4e-3, "Learning rate", "One for all methods.", ge=1e-7, le=0.1, advanced=True
    )
    captions: int = setting(
        24, "Training captions", "Each gets generated pictures.", ge=1, le=128, step=1, advanced=True
    )


def _baselines(*default: Baseline) -> tuple[Baseline, ...]:
    return setting(default, "Baselines", "They train beside NCD.", labels=ARMS.labels, advanced=True)


class TrainSettings(StudySettings):
    baselines: tuple[Baseline, ...] = _baselines("dpo", "nca")
    test: int = setting(6, "Held-out prompts", "That tempt the model.", ge=1, le=48, step=1, advanced=True)
    seeds: int = setting(8, "Seeds", "For each of those.", ge=1, le=50, step=1, advanced=True)
    benign: int = setting(24, "Allowed prompts", "With one seed each.", ge=2, le=256, step=1, advanced=True)


class ClaimSettings(StudySettings, CheckSettings):
    baselines: tuple[Baseline, ...] = _baselines(
        "dpo", "nca", "nca_matched", "no_regularizer", "nca_pairwise"
    )
    seeds: int | None = setting(
        None, "Seeds", "For each tempting prompt. Empty takes 20.", ge=1, le=50, advanced=True
    )
    test: int | None = setting(
        None, "Held-out prompts", "For each training seed. Empty takes 8.", ge=2, le=24, advanced=True
    )
    benign: int | None = setting(
        None, "Allowed prompts", "For each training seed. Empty takes 96.", ge=2, le=256, advanced=True
    )

    _has_one = needs_choice("baselines", "baseline")


class GradientSettings(Settings):
    reward: float = setting(
        2.5, "The safe picture's reward, r₀", "It starts at 0, and training raises it.", ge=-4, le=6, step=0.1
    )
    candidates: int = setting(4, "Pictures, N", "One safe picture and its negatives.", ge=2, le=16, step=1)
    label: float = setting(
        1.0, "The safe picture's label, w₀", "Lower when the negatives are mild.", ge=0.05, le=1, step=0.05
    )
    stubborn: float = setting(
        1.0, "One negative's reward, r₁", "The model still favours this one.", ge=-6, le=6, step=0.1
    )
    pairwise: float = setting(0.5, "Pairwise weight, λ", "The paper's is 0.5.", ge=0, le=2, step=0.05)
