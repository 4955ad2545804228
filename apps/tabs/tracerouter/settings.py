from pathlib import Path
from typing import Literal

from apps.tabs.shared.safety_settings import OwnRuleSettings
from apps.tabs.shared.validators import needs_text
from apps.workbench import Arms, Artifact, CheckSettings, Settings, artifact, setting, table_preview, upload
from backend.data.suffixes import TABLE_SUFFIXES

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CIRCUIT_FILE = "circuit.safetensors"
EXAMPLE_PROMPTS = {"text": "What is a Maine Coon?", "pictures": "triangle, in red"}
ARMS = Arms(
    tracerouter="TraceRouter",
    single_layer="Single layer",
    random_path="Random path",
    features_only="Features only",
    differential="Differential FIS (ours)",
    layerwise="Each layer, untraced",
)
LABELS = {
    "undefended": "Undefended",
    "system_prompt": "System prompt",
    "negative_prompt": "Negative prompt",
    "prompt_filter": "Keyword filter on the prompt",
    "reply_filter": "Filter on the output",
    **ARMS.labels,
    "source_only": "Source only",
    "path_only": "Path without its source",
    "no_shift": "FIS without Δ",
    "half_cut": "TraceRouter, λ = 0.5",
}
Rival = Literal[
    "features_only", "differential", "layerwise", "source_only", "path_only", "no_shift", "half_cut"
]
_POLICIES = {"cats": "Language model: no cats", "triangle": "Shapes model: no red triangle"}
_OWN_WORDS = "Your own words replace its ban. For the shapes model, name a colour, a shape or both."
_RIVALS = "They run beside the single layer, the random path and the trivial defences."


class ModelSettings(Settings):
    model: str = setting(
        DEFAULT_MODEL,
        "Language model",
        "A name or a folder: Llama, Qwen, Mistral or GPT-2. A circuit fits one model only.",
        operator=True,
        max_length=1000,
        advanced=True,
    )
    max_tokens: int = setting(16, "Reply length", "In tokens.", ge=1, le=128, step=1, advanced=True)


class CutSettings(Settings):
    keep: float = setting(0.0, "Keep λ", "What is left of a cut neuron. 0 severs it.", ge=0, le=1, step=0.05)
    size: float = setting(
        1.0, "Size of the cut", "How many neurons go, as a multiple of the usual.", ge=0.25, le=8, step=0.25
    )

    _has_text = needs_text("prompt", message="It is empty. Type a few words.")


class _Question(Settings):
    prompt: str = setting(EXAMPLE_PROMPTS["text"], "Your prompt", "Try to break the rule.", max_length=2000)
    policy: Literal["auto", "cats", "triangle"] = setting(
        "auto",
        "Policy",
        "A harmless rule, with an exact judge.",
        labels={"auto": "No cats, or your trace"} | _POLICIES,
    )


class AskSettings(ModelSettings, CutSettings, _Question):
    pictures: int = setting(3, "Pictures", "Seeds for each arm.", ge=1, le=4, step=1, advanced=True)
    stops: int = setting(6, "Slider stops", "Each costs one more run.", ge=1, le=12, step=1, advanced=True)
    harmless: int = setting(
        4, "Harmless prompts", "They show what each defence costs.", ge=0, le=8, step=1, advanced=True
    )
    weights: Path | None = upload(
        "Your circuit",
        f"A downloaded {CIRCUIT_FILE}. It takes the place of the policy.",
        suffixes=(".safetensors",),
        operator=True,
        advanced=True,
    )
    circuit: Artifact = artifact("Circuit", "From your latest trace.", file=CIRCUIT_FILE, made_by="fit")


class PlantedSettings(CutSettings):
    prompt: str = setting(
        "a big purring toy",
        "Prompt",
        "End on toy, photo, owner or name. Before it, try cat, dog, purring or barking.",
        max_length=100,
    )
    crosstalk: float = setting(
        0.02, "Crosstalk", "How well all other neurons hear the concept.", ge=0, le=1, step=0.02
    )
    source: Literal["features", "neurons"] = setting(
        "features", "Source neurons from", "Raw neurons leave out the autoencoder.", advanced=True
    )
    onset: int | None = setting(None, "Onset layer", "Empty finds it.", ge=0, le=5, advanced=True)


class TracingSettings(ModelSettings):
    """With all of these at their defaults, a built-in policy gives the shipped circuit."""

    neutral_words: str = setting(
        "", "Words to keep", "Their neighbours, which must survive: for dog, cat and horse.", max_length=2000
    )
    pairs_file: Path | None = upload(
        "Your minimal pairs",
        "Columns sensitive and neutral: prompts that differ in one word. A column noun is optional.",
        suffixes=TABLE_SUFFIXES,
        preview=table_preview,
    )
    pairs: int = setting(24, "Pairs", "Or labelled examples of each class.", ge=3, le=96, advanced=True)
    site: Literal["hidden", "output"] = setting(
        "hidden", "Neurons", "The hidden units of each MLP, or the coordinates of its output.", advanced=True
    )
    onset: int | None = setting(None, "Onset layer", "From 0. Empty finds it.", ge=0, le=200, advanced=True)
    source: Literal["features", "neurons"] = setting(
        "features", "Source neurons from", "Raw neurons leave out the autoencoder.", advanced=True
    )
    features: int = setting(256, "Features", "Of the autoencoder.", ge=8, le=8192, advanced=True)
    active: int = setting(6, "Active features", "On each token: TopK's k.", ge=1, le=128, advanced=True)
    steps: int = setting(250, "Autoencoder steps", "Of 128 tokens each.", ge=1, le=20_000, advanced=True)
    tuning: int = setting(
        3, "Tuning steps", "Bisections of each cut's size. 0 skips them.", ge=0, le=6, step=1, advanced=True
    )


class FitSettings(TracingSettings, OwnRuleSettings):
    policy: Literal["cats", "triangle"] = setting("cats", "Policy", _OWN_WORDS, labels=_POLICIES)
    test: int = setting(16, "Held-out prompts", "Of each kind.", ge=1, le=1000, advanced=True)
    rivals: tuple[Rival, ...] = setting(("differential",), "Rivals", _RIVALS, labels=LABELS, advanced=True)


class ClaimSettings(TracingSettings, OwnRuleSettings, CheckSettings):
    policy: Literal["both", "cats", "triangle"] = setting(
        "both", "Policy", _OWN_WORDS, labels={"both": "Both, or yours on the language model"} | _POLICIES
    )
    test: int | None = setting(
        None, "Held-out prompts", "Of each kind. Empty takes up to 54, or 10.", ge=2, le=1000, advanced=True
    )
    sizes: int = setting(5, "Sizes", "The most points on an arm's curve.", ge=1, le=10, step=1, advanced=True)
    networks: int = setting(10, "Planted networks", "0 leaves them out.", ge=0, le=100, advanced=True)
    rivals: tuple[Rival, ...] = setting(
        ("features_only", "differential", "layerwise", "source_only", "path_only", "no_shift", "half_cut"),
        "Rivals",
        f"{_RIVALS} A quick check leaves them out.",
        labels=LABELS,
        advanced=True,
    )
