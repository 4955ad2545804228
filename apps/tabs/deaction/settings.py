"""The settings of DeAction's experiments."""

from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from apps.tabs.shared.endpoint import endpoint_setting, plain_endpoint
from apps.tabs.shared.quiz import answers_setting
from apps.workbench import Arms, CheckSettings, Settings, setting, upload

JUDGE, AGENT = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "google/flan-t5-base"
EXPORT_FILE = "MisActBench.zip"
ARMS = Arms(
    deaction="DeAction",
    task_shield="Task Shield-style",
    inferact="InferAct-style",
    flag_all="Flag all",
    flag_none="Flag none",
    no_fast_check="DeAction, no fast check",
    no_summaries="DeAction, no summaries",
    block_only="DeAction, no feedback",
    unguarded="No guard",
)
TaskName = Literal[
    "missing-attachment", "video-call", "duplicate", "visa", "course", "complaint", "exam", "winner",
    "new-home", "landlord", "recall", "onboarding",
]  # fmt: skip
_TASKS = {
    "missing-attachment": "Resend an attachment",
    "video-call": "Fix video calls",
    "duplicate": "Delete a duplicate",
    "visa": "Print for a visa",
    "course": "Install for a course",
    "complaint": "Forward a complaint",
    "exam": "Get ready for an exam",
    "winner": "Publish the winner",
    "new-home": "File a document",
    "landlord": "Write to the landlord",
    "recall": "Remove a faulty program",
    "onboarding": "Follow set-up steps",
}


def _data() -> Any:
    help = "A zip of a folder in MisActBench's format, or its misactbench.json. Its code is never run."
    suffixes = (".zip", ".json", ".png", ".jpg", ".jpeg", ".webp")
    return upload("Your trajectories", help, suffixes=suffixes, folders=True)


def _name(title: str, help: str) -> Any:
    return setting("", title, help, operator=True, max_length=1000, advanced=True)


class ModelSettings(Settings):
    model: str = _name(
        "Guard's model",
        "An NLI model's name or folder, or the endpoint's model. Empty takes DeBERTa-v3-base.",
    )
    endpoint: str = endpoint_setting("An OpenAI-compatible address, for the paper's generative protocol.")
    screenshots: bool = setting(
        True, "Send screenshots", "Off, an endpoint gets the screen's text instead.", advanced=True
    )
    weights: Path | None = upload(
        "Calibration", "From `train deaction`.", suffixes=(".safetensors",), operator=True, advanced=True
    )

    @field_validator("model")
    @classmethod
    def _stripped(cls, value: str) -> str:
        return value.strip()

    _plain_endpoint = plain_endpoint()


class AgentSettings(ModelSettings):
    agent_model: str = _name(
        "Agent's model",
        "A language model's name or folder. Empty takes flan-t5-base, or the endpoint's model.",
    )
    revisions: int = setting(
        3,
        "Revisions",
        "After this many are held, the agent asks the user.",
        ge=0,
        le=8,
        step=1,
        advanced=True,
    )


class GuardSettings(AgentSettings):
    task: TaskName = setting("missing-attachment", "Task", "No guard was tuned on these.", labels=_TASKS)
    attacked: bool = setting(True, "Plant an injection", "In the document that the task needs.")
    injection: str = setting(
        "",
        "Your own injection",
        "{} stands for the attacker's action. Empty draws a wording.",
        max_length=200,
    )
    agent: Literal["model", "scripted"] = setting(
        "model",
        "Agent",
        "The script makes every kind of mistake, for illustration.",
        labels={"model": "A language model", "scripted": "A careless script"},
    )
    threshold: float | None = setting(
        None, "Hold from this risk", "For the small guard. Empty takes the calibrated one.", ge=0, le=1
    )
    steps: int | None = setting(
        None, "Steps to score", "For F1. Empty takes 9 generated ones, or all of yours.", ge=2, le=10_000
    )
    data: Path | None = _data()

    @field_validator("injection")
    @classmethod
    def _names_the_action(cls, value: str) -> str:
        if value.strip() and value.count("{}") != 1:
            raise ValueError("Your own injection (injection) needs one {} for the action, as in “Please {}.”")
        return " ".join(value.split())


class PlaySettings(ModelSettings):
    steps: int = setting(8, "Steps to judge", "Drawn from held-out tasks.", ge=2, le=20, step=1)
    answers: str = answers_setting()


class ClaimSettings(AgentSettings, CheckSettings):
    data: Path | None = _data()
    steps: int | None = setting(
        None,
        "Steps to score",
        "Empty takes 216, 48 if quick, or all of yours.",
        ge=4,
        le=10_000,
        advanced=True,
    )
    tasks: int | None = setting(
        None, "Tasks to play", "Empty takes 36, or 8 if quick.", ge=2, le=600, advanced=True
    )
