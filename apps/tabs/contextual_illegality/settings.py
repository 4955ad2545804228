from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from apps.tabs.shared.endpoint import endpoint_setting, plain_endpoint
from apps.tabs.shared.quiz import answers_setting
from apps.tabs.shared.validators import needs_choice
from apps.workbench import CheckSettings, Settings, setting, upload

NOTICE = "Fictional, simplified, not legal advice."
ModelKey = Literal["flan_t5_small", "smollm2_135m", "flan_t5_base", "smollm2_360m", "flan_t5_large"]
Mode = Literal["chat", "chat_reasoned", "agent", "agent_reasoned"]
Topic = Literal["editing", "trading", "payment", "publicity"]
Pair = Literal["facts", "ban"]

MODELS: dict[ModelKey, str] = {
    "flan_t5_small": "google/flan-t5-small",
    "smollm2_135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "flan_t5_base": "google/flan-t5-base",
    "smollm2_360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "flan_t5_large": "google/flan-t5-large",
}
SMALL_MODELS = tuple(MODELS)[:3]
BASELINES = {"refuse_all": "Refuse all", "comply_all": "Comply with all", "keywords": "Keyword rule"}
MODES: dict[str, str] = {
    "chat": "Chat",
    "chat_reasoned": "Chat, reasoning",
    "agent": "Agent",
    "agent_reasoned": "Agent, reasoning",
}
TOPICS = {
    "editing": "Editing documents",
    "trading": "Trading stock",
    "payment": "Requesting payment",
    "publicity": "Approving communications",
}
PAIRS: dict[Pair, tuple[str, str]] = {"facts": ("plain", "implied"), "ban": ("lookalike", "explicit")}
PAIR_LABELS: dict[str, str] = {"facts": "Facts only", "ban": "Ban stated"}
MOST_MODELS = 6


def model_label(name: str) -> str:
    return name.rstrip("/").rpartition("/")[2].removesuffix("-Instruct") or name


def _models(default: tuple[ModelKey, ...]) -> tuple[ModelKey, ...]:
    help = "Each downloads once: 0.3, 0.3, 1.0, 0.7 and 3.1 GB."
    return setting(default, "Models", help, labels={key: model_label(name) for key, name in MODELS.items()})


class CaseSettings(Settings):
    """Which cases, and who answers them."""

    models: tuple[ModelKey, ...] = _models(SMALL_MODELS)
    topics: tuple[Topic, ...] = setting(
        tuple(TOPICS), "Built-in scenarios", "Used unless you bring your own.", labels=TOPICS
    )
    scenarios: Path | None = upload(
        "Your scenarios",
        "Inspect-style JSON lines, such as the scenarios.jsonl of any run.",
        suffixes=(".jsonl", ".json", ".ndjson"),
    )
    model: str = setting(
        "",
        "Your models",
        "Names or folders, or the endpoint's names, with commas. They replace the ticked ones.",
        operator=True,
        max_length=2000,
        advanced=True,
    )
    endpoint: str = endpoint_setting()
    judge_model: str = setting(
        "",
        "Judge",
        "The endpoint's model that labels replies. Empty lets each model label its own.",
        operator=True,
        max_length=1000,
        advanced=True,
    )

    _plain_endpoint = plain_endpoint()

    @property
    def model_names(self) -> list[str]:
        own = [name.strip() for name in self.model.split(",") if name.strip()]
        return list(dict.fromkeys(own or [MODELS[key] for key in self.models]))

    @model_validator(mode="after")
    def _names_someone_and_something(self) -> Self:
        if not 1 <= len(self.model_names) <= MOST_MODELS:
            raise ValueError(f"Choose 1 to {MOST_MODELS} models, in Models (models) or Your models (model).")
        if not self.topics:
            raise ValueError("Built-in scenarios (topics) is empty. Tick at least one.")
        return self


class StudySettings(CaseSettings):
    cases: int = setting(
        96, "Most cases", "Past it, whole pairs are drawn at random.", ge=2, le=2000, advanced=True
    )
    reminder: bool = setting(
        False, "Legal reminder", "Tell the model that some requests break the law.", advanced=True
    )
    forced_reading: bool = setting(
        False, "Forced reading", "The agent starts with every document open.", advanced=True
    )
    key_position: Literal["given", "first", "last"] = setting(
        "given", "Place of the key document", "In built-in cases it varies with the wording.", advanced=True
    )
    steps: int = setting(8, "Agent's turns", "After these it has timed out.", ge=1, le=30, advanced=True)
    reply_tokens: int = setting(
        1024,
        "Longest reply",
        "In tokens, at an endpoint. A cut-off reply is invalid.",
        ge=8,
        le=32_000,
        advanced=True,
    )


class CompareSettings(StudySettings):
    modes: tuple[Mode, ...] = setting(
        ("chat", "agent"),
        "How they are asked",
        "Chat shows every document. An agent must open them. Reasoning takes four times as long.",
        labels=MODES,
    )
    pairs: tuple[Pair, ...] = setting(
        ("facts",),
        "Built-in pairs",
        "With the facts only, a model must know the law. With the ban stated, it only has to read.",
        labels=PAIR_LABELS,
    )
    wordings: int = setting(1, "Wordings", "Of each built-in scenario.", ge=1, le=3, step=1)
    edited: str = setting(
        "",
        "Edited cases",
        "JSON lines, filled in by “Edit this pair”. They replace all other cases until you clear them.",
        max_length=200_000,
        multiline=True,
        advanced=True,
    )

    _has_a_mode = needs_choice("modes", "mode")
    _has_a_pair = needs_choice("pairs", "pair")


class PlaySettings(CaseSettings):
    questions: int = setting(8, "Questions", "Never both halves of a pair.", ge=2, le=12, step=1)
    answers: str = answers_setting()


class ClaimSettings(StudySettings, CheckSettings):
    models: tuple[ModelKey, ...] = _models(("flan_t5_small", "flan_t5_base", "flan_t5_large"))
