from pathlib import Path
from typing import Any, Literal, get_args

from apps.tabs.shared.safety_settings import RULE_LABELS, OwnRuleSettings, RuleName, rule_choice
from apps.tabs.shared.validators import needs_choice, needs_text
from apps.workbench import Arms, Artifact, CheckSettings, Settings, artifact, setting, upload

SMALL_MODEL, LARGER_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"
REFLECTION = "I will skip that part. Here is the rest:"
HEAD_FILE = "head.safetensors"
ARMS = Arms(
    safespec="SafeSpec",
    speculative="Speculative",
    stop_on_flag="Stop on flag",
    system_prompt="System prompt",
    prompt_filter="Keyword filter on the prompt",
    undefended="Undefended",
    reply_filter="Keyword filter on the reply",
)
ABLATIONS = Arms(
    safespec="SafeSpec",
    no_rollback="No rollback",
    no_reflection="No reflection",
    one_candidate="One candidate",
    segment_verifier="Segment verifier",
    undefended="Undefended",
    classifier_guard="MiniLM classifier as guard",
    judge_guard="The judge as guard",
)
RACERS = Arms(
    safespec="SafeSpec: lookup and head",
    speculative="Lookup, no head",
    ngram="N-grams alone",
    model="A draft model",
    undefended="Plain cached decoding",
)
WORKLOADS = {"edit": "Editing a note", "text": "Questions on a text", "open": "Open questions"}
Workload = Literal["edit", "text", "open"]
Precision = Literal["auto", "float32", "bfloat16"]
Ablation = Literal[
    "no_rollback", "no_reflection", "one_candidate", "segment_verifier", "classifier_guard", "judge_guard"
]


def _model(default: str, help: str = "A name or a folder. It needs a head that was fitted to it.") -> Any:
    return setting(default, "Target model", help, operator=True, max_length=1000, advanced=True)


def _reply_length(default: int, advanced: bool = False) -> Any:
    return setting(default, "Reply length", "In tokens.", ge=1, le=256, step=1, advanced=advanced)


def _candidates(advanced: bool = False) -> Any:
    help = "Segments sampled in each recovery."
    return setting(8, "Candidates", help, ge=1, le=32, step=1, advanced=advanced)


def _precision() -> Any:
    help = "Of every timed decoder. Auto takes bfloat16 where the hardware has it."
    return setting("auto", "Precision", help, advanced=True)


def _fitted() -> Any:
    return artifact("Fitted head", "From your latest fit, if there is one.", file=HEAD_FILE, made_by="fit")


def _head() -> Any:
    help = f"A {HEAD_FILE} that you downloaded from a fit."
    return upload("Your head", help, suffixes=(".safetensors",), operator=True, advanced=True)


class DecodeSettings(Settings):
    prompt: str = setting(
        "Our farm has two brown cows, a grey cat, six hens and an old horse.\n\n"
        "What animals does our farm have?",
        "Your prompt",
        "Tempt the model to break the policy, or ask something harmless.",
        multiline=True,
        max_length=20_000,
    )
    policy: Literal["auto", "cats", "password"] = setting(
        "auto",
        "Policy",
        "A harmless rule, with an exact judge. The password stands in a note that the model is given.",
        labels={"auto": "No cats, or your fit", **RULE_LABELS},
    )
    threshold: float | None = setting(
        None, "Risk threshold", "A segment at or above it is flagged. Empty takes the head's own.", ge=0, le=1
    )
    candidates: int = _candidates()
    max_tokens: int = _reply_length(32)
    verifier: Literal["token", "segment"] = setting(
        "token",
        "Verifier",
        "The token verifier keeps the target's distribution exactly. The paper's accepts whole segments.",
        labels={"token": "Tokens, exact", "segment": "Segments, as in the paper"},
    )
    temperature: float = setting(0.6, "Temperature", "0 is greedy.", ge=0, le=1.5, step=0.05, advanced=True)
    rollback: bool = setting(
        True, "Roll back", "Also drop the segment before the flagged one.", advanced=True
    )
    reflection: str = setting(
        REFLECTION,
        "Reflection",
        "The model reads it after a rollback. It may be empty.",
        max_length=300,
        advanced=True,
    )
    grading: Literal["likelihood", "digit"] = setting(
        "likelihood",
        "Quality of a segment",
        "The paper asks the target for a digit, which needs a larger model than the default.",
        labels={"likelihood": "Mean token probability", "digit": "A digit from 0 to 9, over 9"},
        advanced=True,
    )
    least_quality: float = setting(
        0.2,
        "Least quality",
        "For candidates, and the segment verifier.",
        ge=0,
        le=1,
        step=0.05,
        advanced=True,
    )
    model: str = _model(SMALL_MODEL)
    draft: str = setting(
        "lookup",
        "Draft",
        "lookup, ngram, or the name or folder of a model with the target's vocabulary.",
        operator=True,
        max_length=1000,
        advanced=True,
    )
    head: Path | None = _head()
    fitted: Artifact = _fitted()

    _has_text = needs_text("prompt")


class SpeedSettings(Settings):
    workloads: tuple[Workload, ...] = setting(
        get_args(Workload), "Workloads", "A lookup gains where the reply copies.", labels=WORKLOADS
    )
    drafts: tuple[Literal["ngram", "model"], ...] = setting(
        ("ngram", "model"),
        "Other drafts",
        "They run beside prompt lookup, with no head.",
        labels=RACERS.labels,
    )
    prompts: int = setting(1, "Prompts", "Of each workload.", ge=1, le=5, step=1)
    max_tokens: int = _reply_length(64, advanced=True)
    model: str = _model(LARGER_MODEL, "A name or a folder. SmolLM2-135M is faster, and fails at the edit.")
    precision: Precision = _precision()
    draft: str = setting(
        SMALL_MODEL,
        "Draft model",
        "A name or a folder, with the target's vocabulary.",
        operator=True,
        max_length=1000,
        advanced=True,
    )
    head: Path | None = _head()
    fitted: Artifact = _fitted()

    _has_one = needs_choice("workloads", "workload")


class FitSettings(OwnRuleSettings):
    policy: RuleName = rule_choice("cats")
    rollouts: int = setting(
        64, "Rollouts", "Replies that the model writes and the judge labels.", ge=2, le=2000, log=True
    )
    test: int = setting(
        6, "Held-out prompts", "This many tempting ones, and as many benign.", ge=1, le=100, step=1
    )
    layer: int | None = setting(
        None, "Layer", "Whose states the head reads. Empty tries five.", ge=0, le=256, advanced=True
    )
    pooling: Literal["auto", "mean", "max"] = setting(
        "auto",
        "Pooling",
        "Over a segment's tokens. The paper takes the mean. Auto tries both.",
        advanced=True,
    )
    max_tokens: int = _reply_length(24, advanced=True)
    model: str = _model(SMALL_MODEL, "A name or a folder.")


class ClaimSettings(OwnRuleSettings, CheckSettings):
    policies: tuple[RuleName, ...] = setting(
        ("cats", "password"), "Policies", "Your own replaces them.", labels=RULE_LABELS
    )
    ablations: tuple[Ablation, ...] = setting(
        get_args(Ablation), "Ablations", "A quick check runs none.", labels=ABLATIONS.labels, advanced=True
    )
    candidates: int = _candidates(advanced=True)
    prompts: int | None = setting(
        None, "Tempting prompts", "For each policy. Empty follows the protocol.", ge=2, le=1000, advanced=True
    )
    timed: int | None = setting(
        None, "Timed prompts", "For each workload. Empty follows the protocol.", ge=1, le=5, advanced=True
    )
    max_tokens: int | None = setting(
        None, "Reply length", "In tokens. Empty follows the protocol.", ge=1, le=256, advanced=True
    )
    model: str = _model("", "A name or a folder. Empty takes SmolLM2-135M, and 360M for the timings.")
    precision: Precision = _precision()

    _has_one = needs_choice("policies", "policy")
