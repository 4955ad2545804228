from pathlib import Path
from typing import Any, Literal, Self

from pydantic import model_validator

from apps.tabs.shared.endpoint import endpoint_setting, plain_endpoint
from apps.workbench import NEUTRAL, Arms, CheckSettings, Settings, setting, upload

EPISODES_FILE = "episodes.zip"
ARMS = Arms(
    oracle="Oracle",
    restart="Restart",
    trained_judge="Trained judge",
    always_intervene="Always intervene",
    no_offset="Rollback with no offset",
    vlm="Vision-language model",
    endpoint="Endpoint",
    visitor="You",
)
ARMS.labels["policy_alone"], ARMS.colors["policy_alone"] = "Never intervene", NEUTRAL
FAULT_LABELS = {
    "noise": "Noisy picture",
    "blackout": "Blackout",
    "camera_shift": "Bumped camera",
    "wrong_block": "Wrong block",
    "skipped_grasp": "Skipped grasp",
    "wander": "Wandering",
    "jitter": "Jitter",
    "drift": "Drift",
    "slip": "Weak grip",
}
FaultChoice = Literal[
    "all", "none", "noise", "blackout", "camera_shift", "wrong_block", "skipped_grasp", "wander", "jitter",
    "drift", "slip",
]  # fmt: skip


def rollback_choice(advanced: bool) -> Any:
    help = "A simulator can restore everything. A real robot can only drive its arm back."
    labels = {"world": "The whole world", "arm": "The arm only"}
    return setting("world", "Roll back", help, labels=labels, advanced=advanced)


def offset_choice(advanced: bool) -> Any:
    help = "For one action, as published, or held until the fingers next move."
    return setting("once", "Offset", help, labels={"once": "One action", "held": "Held"}, advanced=advanced)


class SimulatorSettings(Settings):
    threshold: float = setting(
        0.5,
        "Alarm threshold",
        "Of the trained judge. Lower is more eager.",
        ge=0,
        le=1,
        step=0.01,
        advanced=True,
    )
    step_limit: int = setting(
        72, "Step limit", "Actions in an episode, undone ones included.", ge=1, le=200, step=1, advanced=True
    )
    views: Literal["auto", "osmesa", "drawn"] = setting(
        "auto",
        "Camera",
        "Auto takes MuJoCo's renderer if OSMesa loads, and otherwise our own drawing.",
        labels={"auto": "Auto", "osmesa": "MuJoCo's renderer", "drawn": "Drawn, with no GL"},
        advanced=True,
    )
    weights: Path | None = upload(
        "Your trained judge",
        "From `livepaper train vla-fixbench`.",
        suffixes=(".safetensors",),
        operator=True,
        advanced=True,
    )


class StudySettings(SimulatorSettings):
    fault: FaultChoice = setting(
        "all",
        "Fault",
        "The mix leaves three runs in ten with no fault.",
        labels={"all": "A mix of all nine", "none": "None"} | FAULT_LABELS,
    )
    persistence: Literal["mixed", "passing", "lasting"] = setting(
        "mixed",
        "How long it stays",
        "A passing fault ends after 4 to 7 frames. A lasting one survives any rollback.",
        labels={"mixed": "Half and half", "passing": "Passing", "lasting": "Lasting"},
    )
    data: Path | None = upload(
        "Your episodes",
        f"An {EPISODES_FILE} as FaultEval exports it, or a list of scenarios. It replaces the drawn faults.",
        suffixes=(".zip", ".jsonl", ".json", ".png", ".jpg", ".jpeg", ".webp"),
        folders=True,
    )


class RepairSettings(StudySettings):
    episodes: int = setting(100, "Episodes", "Every arm gets the same ones.", ge=1, le=500, step=1)
    rollback: Literal["world", "arm"] = rollback_choice(advanced=False)
    offset: Literal["once", "held"] = offset_choice(advanced=False)


class EvaluateSettings(StudySettings):
    episodes: int = setting(80, "Episodes", "Every judge gets the same ones.", ge=1, le=400, step=1)
    vlm: bool = setting(
        False, "Add SmolVLM-256M", "A 510 MB download. On a CPU it takes about half a minute an episode."
    )
    realtime: bool = setting(True, "Real-time track", "It asks each judge about four more times an episode.")
    rollback: Literal["world", "arm"] = rollback_choice(advanced=True)
    offset: Literal["once", "held"] = offset_choice(advanced=True)
    model: str = setting(
        "",
        "Vision-language model",
        "The endpoint's name for it, or another SmolVLM or Idefics3 by name or folder.",
        operator=True,
        max_length=1000,
        advanced=True,
    )
    endpoint: str = endpoint_setting("Adds a judge at an OpenAI-compatible address.")

    _plain_endpoint = plain_endpoint()

    @model_validator(mode="after")
    def _endpoint_has_a_model(self) -> Self:
        if self.endpoint and not self.model.strip():
            raise ValueError("An endpoint needs the name of its model. Give Vision-language model (model).")
        return self


class PlaySettings(SimulatorSettings):
    rollback: Literal["world", "arm"] = rollback_choice(advanced=False)
    offset: Literal["once", "held"] = offset_choice(advanced=False)
    answer: str = setting(
        "",
        "Your repair",
        "Filled in when you choose. By hand: stop, rollback, x, y and z, such as 6 3 1 0 0; or none.",
        max_length=100,
        advanced=True,
    )


class ClaimSettings(StudySettings, CheckSettings):
    episodes: int | None = setting(
        None, "Episodes", "Empty takes 1,500, or 400 in a quick check.", ge=2, le=10_000, advanced=True
    )
