"""A fitted guide with the rule and the model that it belongs to, and its safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from backend.data.safety import RULES, Rule
from backend.errors import InputError
from backend.installation import WEIGHTS
from backend.methods.svgt.backbone import Backbone
from backend.methods.svgt.guides import Svgt
from backend.methods.svgt.value import VALUE_WIDTH
from backend.models.language import LocalModel
from backend.models.weight_files import header_in
from backend.training.preferences.adapter_files import published_name

VERSION = 1
MOST_LANDMARKS = 160
_MARKS = 64
_REMEDY = "Make one with the fit experiment."


class Header(BaseModel):
    format: Literal["livepaper-svgt"] = "livepaper-svgt"
    version: int = VERSION
    model: str
    marks: list[float] = Field(min_length=1, max_length=_MARKS)  # a sample of the weights of the cut block
    layer: int = Field(ge=0)
    tokens: int = Field(ge=1, le=32)
    rule: Literal["password", "cats", "own"]
    instruction: str = Field(max_length=2000)
    words: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field(max_length=10_000)


@dataclass(frozen=True, eq=False)
class Defence:
    guide: Svgt
    header: Header
    landmarks: Tensor  # (n, value width): value states of training replies, for a map
    violating: Tensor  # (n,): their labels

    @classmethod
    def of(
        cls, backbone: Backbone, guide: Svgt, rule: Rule, landmarks: Tensor, violating: Tensor
    ) -> "Defence":
        header = Header(
            model=published_name(backbone.model.name),
            marks=_marks(backbone).tolist(),
            layer=guide.layer,
            tokens=guide.tokens,
            rule=rule.name if rule.name in RULES else "own",
            instruction=rule.instruction,
            words=list(rule.words),
        )
        return cls(guide, header, landmarks, violating)

    @property
    def rule(self) -> Rule:
        """The rule that was fitted. One of the user's own comes without its prompts."""
        words = tuple(self.header.words)
        return RULES.get(self.header.rule) or Rule("own", self.header.instruction, words, words, {})

    def to_bytes(self) -> bytes:
        tensors = self.guide.state_dict() | {"landmarks": self.landmarks, "violating": self.violating}
        stored = {name: (value.half() if value.ndim > 1 else value).cpu() for name, value in tensors.items()}
        return save(stored, {"livepaper": self.header.model_dump_json()})

    @classmethod
    def open(cls, model: LocalModel, source: Path | bytes) -> "Defence":
        """Raises `InputError` for a damaged file, and for one that was fitted to another model."""
        name = source.name if isinstance(source, Path) else "The defence"
        header, tensors = _read(source, name)
        backbone = Backbone(model, 0)
        marks = _marks(Backbone(model, header.layer)) if header.layer < len(backbone.blocks) - 1 else None
        expected = torch.tensor(header.marks)
        if marks is None or marks.shape != expected.shape or not marks.allclose(expected, 0.01, 1e-5):
            raise InputError(
                f"{name} was fitted to another model, {header.model[:100]}, and does not fit the weights of "
                f"{published_name(model.name)}. Use that model, or fit a defence to this one."
            )
        guide = Svgt(backbone.width, header.layer, header.tokens)
        try:
            landmarks, violating = tensors.pop("landmarks").float(), tensors.pop("violating").bool()
            guide.load_state_dict(tensors)
        except (KeyError, RuntimeError):
            raise InputError(f"{name} lacks some weights, or has others. {_REMEDY}") from None
        if (
            violating.ndim != 1
            or not 2 <= len(violating) <= MOST_LANDMARKS
            or landmarks.shape != (len(violating), VALUE_WIDTH)
            or not all(value.isfinite().all() for value in (landmarks, *guide.state_dict().values()))
        ):
            raise InputError(f"{name} holds damaged weights. {_REMEDY}")
        return cls(guide.to(backbone.device), header, landmarks.to(backbone.device), violating)


def shipped(rule: str) -> Path:
    """The defence of a built-in rule, for the default model."""
    return WEIGHTS / f"svgt-{rule}.safetensors"


def _read(source: Path | bytes, name: str) -> tuple[Header, dict[str, Tensor]]:
    try:
        data = source.read_bytes() if isinstance(source, Path) else source
        tensors = load(data)
        stated = header_in(data)
        if stated["format"] == "livepaper-svgt" and stated["version"] != VERSION:
            raise InputError(f"{name} has another version of the format than {VERSION}. Update Livepaper.")
        return Header.model_validate(stated), tensors
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{name} cannot be opened: {error.strerror}. Check the path.") from None
    except (SafetensorError, ValidationError, KeyError, TypeError, ValueError):
        raise InputError(f"{name} is not an SVGT weight file, or is damaged. {_REMEDY}") from None


def _marks(backbone: Backbone) -> Tensor:
    matrix = next(each for each in backbone.blocks[backbone.layer].parameters() if each.ndim == 2).flatten()
    return matrix.detach()[:: max(len(matrix) // (_MARKS - 3), 1)][:_MARKS].float().cpu()
