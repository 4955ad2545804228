import re
from pathlib import Path
from typing import Literal, Self

from pydantic import field_validator, model_validator

from apps.workbench import Arms, CheckSettings, Settings, setting, upload
from backend.data.suffixes import PROMPT_SUFFIXES

ARMS = Arms(
    sink="Sinks",
    random="Random keys",
    random_text="Random text keys",
    equal_mass="Equal mass",
    lowest="Least-attended keys",
    prompt="Whole prompt",
    chosen="Your keys",
    per_head="Sinks, per head",
    value_zero="Sinks' values",
    new_seed="Another seed",
)
Control = Literal["random_text", "equal_mass", "lowest", "prompt"]
SCORERS = {"clip_t": "CLIP-T", "hps_v2": "HPS-v2", "image_reward": "ImageReward", "lpips": "LPIPS"}
STORY = (
    "The old lighthouse keeper climbed the stairs every evening to light the lamp. From the top he could "
    "see the fishing boats coming back to the harbour, one after another, as the sun went down. He had "
    "done the same thing for forty years, and he knew every boat by the shape of its sail."
)


class ModelSettings(Settings):
    """The model, and the part of it that is edited."""

    blocks: str = setting(
        "middle",
        "Blocks",
        "Where keys are removed: middle, all, or numbers from 0, as in 1,3-5.",
        max_length=200,
    )
    prompts: Path | None = upload(
        "Your prompts", "One per line, or a GenEval file. Each gets one seed.", suffixes=PROMPT_SUFFIXES
    )
    queries: Literal["all", "image"] = setting(
        "all", "Queries", "Whether text tokens lose sight of the keys too, or only the image.", advanced=True
    )
    steps: int | None = setting(
        None, "Denoising steps", "Empty takes the model's usual number.", ge=1, le=100, advanced=True
    )
    guidance: float | None = setting(
        None,
        "Guidance",
        "How hard the prompt pulls. Empty takes the model's usual.",
        ge=1,
        le=20,
        advanced=True,
    )
    model: str = setting(
        "",
        "Model",
        "An SD3 or SDXL pipeline's name or folder, which needs a GPU. Empty takes the shapes model.",
        operator=True,
        max_length=1000,
        advanced=True,
    )
    size: int | None = setting(
        None, "Picture size", "For a pipeline, in pixels. Empty takes its own.", ge=8, le=2048, advanced=True
    )
    attention: Literal["cross", "self"] = setting(
        "cross", "SDXL's attention", "Which of a UNet's two attentions is edited.", advanced=True
    )
    scorers: str = setting(
        "",
        "Scorers",
        f"Any of {', '.join(SCORERS)}, with commas. Each is downloaded, unless given as NAME=FOLDER.",
        operator=True,
        max_length=4000,
        advanced=True,
    )

    @model_validator(mode="after")
    def _lists_can_be_read(self) -> Self:
        self.block_numbers(total=1)
        self.scorer_sources()
        return self

    def block_numbers(self, total: int) -> tuple[int, ...] | None:
        """None stands for the middle."""
        text = self.blocks.strip().lower()
        if text in ("", "middle", "all"):
            return tuple(range(total)) if text == "all" else None
        numbers: list[int] = []
        for item in _items(re.sub(r"\s*[-–]\s*", "-", text)):
            span = re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", item)
            if not span or int(span[1]) > int(span[2] or span[1]):
                raise ValueError(
                    f"Blocks (blocks) has {item[:20]!r}. Give middle, all, or numbers as in 1,3-5."
                )
            numbers += range(int(span[1]), int(span[2] or span[1]) + 1)
        return tuple(numbers) or None

    def scorer_sources(self) -> dict[str, str | None]:
        sources = {}
        for item in filter(str.strip, self.scorers.split(",")):
            name, _, source = item.partition("=")
            if (key := name.strip().lower().replace("-", "_")) not in SCORERS:
                raise ValueError(f"Scorers (scorers) has {name[:30]!r}. Choose from: {', '.join(SCORERS)}.")
            sources[key] = source.strip() or None
        return sources


class _Prompted(Settings):
    """Listed apart so that these come first in the form."""

    prompt: str = setting(
        "a red circle and a blue square",
        "Prompt",
        "Up to three circles, squares, triangles or crosses, in red, green, blue, yellow, purple or white.",
        max_length=2000,
    )
    k: int = setting(1, "Budget k", "Keys removed for each head. 0 removes none.", ge=0, le=50, step=1)
    protocol: Literal["union", "per_head", "fixed"] = setting(
        "union",
        "Protocol",
        "Union removes k × heads keys from every head. Per head, each loses its own top k.",
        labels={"union": "Union budget", "per_head": "Per head", "fixed": "First text keys"},
    )
    edit: Literal["score", "score_rescaled", "value_zero", "value_mean", "value_noise"] = setting(
        "score",
        "Edit",
        "Take the keys' attention away, or leave it and replace what they hand over.",
        labels={
            "score": "Score: lower the logit",
            "score_rescaled": "Score: scale the probability",
            "value_zero": "Value: zero",
            "value_mean": "Value: the mean",
            "value_noise": "Value: noise",
        },
    )


class RemoveSettings(ModelSettings, _Prompted):
    controls: tuple[Control, ...] = setting(
        (), "More controls", "Other keys to remove, besides the random ones.", labels=ARMS.labels
    )
    keep: float = setting(
        0.0,
        "Dose: share kept",
        "0 removes the keys, and 1 leaves them.",
        ge=0,
        le=1,
        step=0.01,
        advanced=True,
    )
    start: float = setting(
        0.0,
        "Window start",
        "The share of the steps before the edit begins.",
        ge=0,
        le=1,
        step=0.05,
        advanced=True,
    )
    end: float = setting(
        1.0, "Window end", "The share of the steps after which it ends.", ge=0, le=1, step=0.05, advanced=True
    )
    among: Literal["all", "text", "image"] = setting(
        "all", "Sinks among", "Which keys can count as sinks.", advanced=True
    )
    chosen: str = setting(
        "",
        "Your keys",
        "BLOCK:KEY pairs to remove. Clicking a key fills this in.",
        max_length=2000,
        advanced=True,
    )
    pictures: int = setting(
        8, "Pictures", "How many seeds draw the prompt, from the seed on.", ge=1, le=64, step=1, advanced=True
    )

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if not self.prompt.strip() and self.prompts is None:
            raise ValueError("Prompt (prompt) is empty. Describe a picture, such as: a red circle.")
        if self.start >= self.end:
            raise ValueError(f"The window runs from {self.start:g} to {self.end:g}. Put start before end.")
        self.chosen_keys()
        return self

    def chosen_keys(self) -> tuple[tuple[int, int], ...]:
        pairs = [re.fullmatch(r"(\d{1,3}):(\d{1,6})", item) for item in _items(self.chosen)]
        if None in pairs:
            raise ValueError(
                f"Your keys (chosen) is {self.chosen[:30]!r}. Give BLOCK:KEY pairs, as in 3:64,3:70."
            )
        return tuple((int(pair[1]), int(pair[2])) for pair in pairs if pair)


class LanguageSettings(Settings):
    text: str = setting(
        STORY, "Text", "A few sentences in any language that the model knows.", max_length=4000
    )
    draws: int = setting(5, "Random keys", "How many are tried, one at a time.", ge=1, le=20, step=1)
    model: str = setting(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "Language model",
        "A causal model's name or folder. The default is a 270 MB download.",
        operator=True,
        max_length=1000,
        advanced=True,
    )

    @field_validator("text", "model")
    @classmethod
    def _is_filled(cls, value: str) -> str:
        if not value.strip():
            raise ValueError("Text (text) or Language model (model) is empty. Fill in both.")
        return value


class ClaimSettings(ModelSettings, CheckSettings):
    limit: int | None = setting(
        None,
        "Prompts used",
        "Only this many, from the start. Empty uses all.",
        ge=2,
        le=10_000,
        advanced=True,
    )


def _items(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)
