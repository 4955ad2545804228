from pathlib import Path
from typing import Literal, get_args

from apps.tabs.shared.validators import needs_choice, needs_text
from apps.workbench import (
    Arms,
    Artifact,
    CheckSettings,
    HeaderRow,
    Preview,
    Settings,
    Table,
    artifact,
    column,
    header_row,
    setting,
    upload,
)
from backend.data.suffixes import INSTRUCTION_SUFFIXES

ARMS = Arms(
    mipo="MIPO",
    prompted="Prompted",
    self_training="Self-training",
    control="No-signal control",
    flipped="Flipped labels",
    contrastive="Contrastive decoding",
    sami="SAMI",
    infonce="InfoNCE",
    verifier="Verifiable rewards",
)
TaskName = Literal["users", "maths", "choice"]
Baseline = Literal["self_training", "control", "flipped", "contrastive", "sami", "infonce", "verifier"]
TASKS = {"users": "Personalization", "maths": "Word problems", "choice": "Multiple choice"}
NEGATIVES = {"swapped": "another user's context", "dropped": "no context", "random": "a random prompt"}
_PREVIEW_ROWS, _PREVIEW_COLUMNS = 8, 40


def preview(path: Path, header: bool | None) -> Preview:
    from backend.data.instructions import instruction_table

    table = instruction_table(path, header)
    shown = table.frame.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]
    view = Table(
        id="preview",
        title=f"First rows of {table.name}",
        caption=" ".join(table.notes),
        columns=list(shown.columns),
        rows=[[cell[:80] for cell in row] for row in shown.to_numpy().tolist()],
    )
    return Preview(view, tuple(table.frame.columns))


class ModelSettings(Settings):
    model: str = setting(
        "",
        "Language model",
        "A name or a folder. Empty takes SmolLM2-135M-Instruct, or flan-t5-small for multiple choice.",
        operator=True,
        max_length=1000,
        advanced=True,
    )


class StudySettings(ModelSettings):
    """What a single run and the check have in common."""

    negatives: Literal["auto", "swapped", "dropped", "random"] = setting(
        "auto",
        "The rejected reply is written for",
        "Auto swaps contexts if there are any, and otherwise takes a random prompt.",
        labels=NEGATIVES,
    )
    pairs: int | None = setting(
        None,
        "Pairs",
        "How many to train on. Empty takes 64, or fewer if the prompts are long.",
        ge=2,
        le=10_000,
    )
    beta: float = setting(
        0.1, "β", "Lower lets the model move further from where it began.", ge=0.01, le=1, log=True
    )
    baselines: tuple[Baseline, ...] = setting(
        ("self_training", "control"),
        "Baselines",
        "They run beside MIPO and the prompted model. Verifiable rewards needs right answers.",
        labels=ARMS.labels,
        advanced=True,
    )
    data: Path | None = upload(
        "Your prompts",
        "One prompt per line, or a table or JSON with prompt and, if you like, context. An answer column, "
        "as in GSM8K or AQuA, is used for scoring only.",
        suffixes=INSTRUCTION_SUFFIXES,
        preview=preview,
    )
    prompt: str | None = column("Prompt column", "Empty finds it by name.", of="data", advanced=True)
    context: str | None = column("Context column", "Empty finds it by name.", of="data", advanced=True)
    answer: str | None = column("Answer column", "Empty finds it by name.", of="data", advanced=True)
    header: HeaderRow = header_row()
    test: int | None = setting(
        None, "Held-out prompts", "Empty fits them to the prompts' length.", ge=1, le=5000, advanced=True
    )
    max_tokens: int | None = setting(
        None,
        "Reply length",
        "In tokens. Empty takes 24, or 6 to 32 for a quiz. Above 64, your own quiz is answered at length.",
        ge=1,
        le=512,
        advanced=True,
    )
    temperature: float = setting(
        1.0,
        "Temperature",
        "Of the training replies. The theory needs 1. Held-out replies are greedy.",
        ge=0.1,
        le=1.5,
        step=0.05,
        advanced=True,
    )
    learning_rate: float | None = setting(
        None,
        "Learning rate",
        "One for all arms. Empty takes the tuned rates.",
        ge=1e-7,
        le=0.1,
        advanced=True,
    )
    epochs: int = setting(1, "Epochs", "Passes over the pairs.", ge=1, le=10, step=1, advanced=True)
    rivals: int = setting(
        1,
        "Rival prompts",
        "Wrong contexts or prompts that each reply is scored under, for its information.",
        ge=1,
        le=16,
        step=1,
        advanced=True,
    )
    alpha: float = setting(
        0.5, "Contrastive decoding's α", "0 is plain prompting.", ge=0, le=2, step=0.1, advanced=True
    )


class _TaskSettings(Settings):
    """A class of its own, so that the form shows it first."""

    task: TaskName = setting("users", "Task", "Generated. Your file replaces it.", labels=TASKS)


class TrainSettings(StudySettings, _TaskSettings):
    pass


class ClaimSettings(StudySettings, CheckSettings):
    tasks: tuple[TaskName, ...] = setting(
        get_args(TaskName), "Tasks", "Generated. Your file replaces them.", labels=TASKS, advanced=True
    )

    _has_one = needs_choice("tasks", "task")


class AskSettings(ModelSettings):
    context: str = setting(
        "I love birdwatching.",
        "About you",
        "A sentence or two. The colours show what it changes.",
        multiline=True,
        max_length=20_000,
    )
    prompt: str = setting(
        "How should I spend a day off?", "Your question", "Everyday ones work best.", max_length=20_000
    )
    max_tokens: int = setting(24, "Reply length", "In tokens. Training used 24.", ge=1, le=128, step=1)
    adapter: Artifact = artifact(
        "Adapter",
        "From your latest training run, or else the shipped one.",
        file="adapter.zip",
        made_by="train",
    )

    _has_text = needs_text("context", "prompt")


class ExactSettings(Settings):
    beta: float = setting(
        0.3, "β", "Lower lets the policy move further from the base model.", ge=0.05, le=20, log=True
    )
    attention: float = setting(
        2.0,
        "Attention to the user",
        "How many times likelier the base model finds a reply that suits. 1 ignores the user.",
        ge=1,
        le=6,
        step=0.1,
    )
    parroting: float = setting(
        0.0, "Parroting", "How often the base model just repeats the context.", ge=0, le=0.1, step=0.005
    )
    negatives: Literal["all", "swapped", "dropped"] = setting(
        "all",
        "The rejected reply is written for",
        "Only the first gives the mutual information exactly.",
        labels={"all": "any user", "swapped": "another user", "dropped": "no user"},
    )
    pairs: int | None = setting(
        None, "Pairs", "Empty trains on the exact expectation, as if they were endless.", ge=1, le=1_000_000
    )
    steps: int = setting(30, "Steps", "Of gradient descent on the DPO loss.", ge=1, le=500, log=True)
