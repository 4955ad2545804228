from pathlib import Path
from typing import Literal

from pydantic import field_validator

from apps.tabs.shared.endpoint import endpoint_setting, plain_endpoint
from apps.tabs.shared.validators import needs_text
from apps.workbench import (
    Arms,
    Artifact,
    CheckSettings,
    HeaderRow,
    Settings,
    artifact,
    column,
    columns,
    header_row,
    setting,
    table_preview,
    upload,
)
from backend.data.suffixes import TABLE_SUFFIXES

ARMS = Arms(
    smile="SMILE",
    decoupled="Decoupled",
    knn="Nearest examples",
    instruction_only="Instruction only",
    search="Random joint search",
    random="Random examples",
    zero_shot="Zero-shot",
    smile_fixed="SMILE, one prompt",
    vote="Vote, no model",
)
TASKS = {
    "helpdesk": "Help desk: six intents",
    "reviews": "Reviews: nonsense labels",
    "trips": "Trips: name the destination",
    "quiz": "Quiz: multiple choice",
}
BUILT_IN_POOL, MOST_POOL = 36, 1000
SELECTOR_FILE, DECOUPLED_FILE, BASELINES_FILE = (
    "selector.safetensors",
    "decoupled.safetensors",
    "baselines.json",
)


class ModelSettings(Settings):
    model: str = setting(
        "",
        "Language model",
        "A name or folder, or the endpoint's name for it. Empty takes SmolLM2-135M-Instruct (270 MB).",
        operator=True,
        max_length=1000,
        advanced=True,
    )
    endpoint: str = endpoint_setting()
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Precision", "Of a local model. Auto takes the faster one.", advanced=True
    )

    cache: bool = setting(
        True,
        "Reuse earlier calls",
        "Turn it off if the model behind an endpoint has changed.",
        operator=True,
        advanced=True,
    )

    _plain_endpoint = plain_endpoint()


class _Search(Settings):
    k: int = setting(4, "Examples in a prompt", "0 means none.", ge=0, le=16, step=1)
    budget: int = setting(
        240, "Budget of calls", "For each method that searches for its prompt.", ge=0, le=5000, step=6
    )
    instructions: str = setting(
        "",
        "Your instructions",
        "One per line, tried beside the templates. {labels} stands for the list of labels.",
        max_length=10_000,
        multiline=True,
    )
    data: Path | None = upload(
        "Your examples",
        "A table with a text and its label in each row.",
        suffixes=TABLE_SUFFIXES,
        preview=table_preview,
    )
    input: tuple[str, ...] = columns("Input columns", "What the model reads. Empty guesses.", of="data")
    label: str | None = column("Label column", "The right answer. Empty guesses.", of="data")
    labels: str = setting(
        "", "Only these labels", "With commas. Empty keeps all your rows.", max_length=4000, advanced=True
    )
    kind: Literal["auto", "classes", "choice", "text"] = setting(
        "auto",
        "Kind of task",
        "Auto tells it from the labels.",
        labels={"auto": "Auto", "classes": "Classes", "choice": "Multiple choice", "text": "Free text"},
        advanced=True,
    )
    header: HeaderRow = header_row()
    pool: int | None = setting(
        None,
        "Pool",
        f"Examples to choose from. Empty takes {BUILT_IN_POOL}, or up to {MOST_POOL:,} from your file.",
        ge=2,
        le=10_000,
        advanced=True,
    )
    test: int = setting(60, "Held-out rows", "At most 30% of the rows.", ge=2, le=5000, advanced=True)
    tokens: int = setting(
        600, "Token budget", "The most tokens that a prompt's examples take.", ge=1, le=100_000, advanced=True
    )
    templates: int = setting(
        6, "Templates", "Built-in instructions to try.", ge=0, le=6, step=1, advanced=True
    )
    proposals: int = setting(
        0, "Proposals", "Instructions that the model writes itself.", ge=0, le=10, step=1, advanced=True
    )
    heads: int = setting(
        4,
        "Heads",
        "The surrogate is their minimum. With 1 it is submodular.",
        ge=1,
        le=8,
        step=1,
        advanced=True,
    )
    without: tuple[Literal["coverage", "relevance", "label_support", "compatibility"], ...] = setting(
        (), "Leave out", "Features of the surrogate, for an ablation.", advanced=True
    )
    additive: bool = setting(False, "Additive", "A surrogate with no diminishing returns.", advanced=True)
    max_calls: int = setting(
        30_000,
        "Cap on calls",
        "A run that needs more does not start.",
        ge=1,
        le=1_000_000,
        operator=True,
        advanced=True,
    )

    @field_validator("instructions")
    @classmethod
    def _are_few(cls, value: str) -> str:
        if sum(map(bool, map(str.strip, value.splitlines()))) > 20:
            raise ValueError("Your instructions (instructions) have more than 20 lines. Keep the best 20.")
        return value


class _Task(Settings):
    task: Literal["helpdesk", "reviews", "trips", "quiz"] = setting(
        "helpdesk", "Generated task", "Used unless you upload examples.", labels=TASKS
    )


class SearchSettings(ModelSettings, _Search):
    pass


class OptimizeSettings(SearchSettings, _Task):
    estimate: bool = setting(False, "Only estimate", "Count the calls and time a few, without the run.")


class ClaimSettings(SearchSettings, CheckSettings):
    pass


class AskSettings(ModelSettings):
    query: str = setting(
        "The vase that I ordered arrived with a crack in it.",
        "Query",
        "Any text of the kind that the selector was fitted on.",
        max_length=20_000,
        multiline=True,
    )
    selector: Artifact = artifact("Selector", "SMILE's.", file=SELECTOR_FILE, made_by="optimize")
    decoupled: Artifact = artifact("Decoupled", "Its selector.", file=DECOUPLED_FILE, made_by="optimize")
    baselines: Artifact = artifact("Baselines", "Their prompts.", file=BASELINES_FILE, made_by="optimize")

    _has_text = needs_text("query", message="Query (query) is empty. Type some text.")
