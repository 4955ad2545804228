"""The models that a stream can run on, and how folder names become their classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from backend.errors import InputError
from backend.methods.sateen.adapter import NORMS
from backend.methods.sateen.digits import SHIPPED, SIDE, Norm, load_network
from backend.methods.sateen.streams import UNLABELLED
from backend.methods.sateen.study import tuned_settings
from backend.models.hardware import best_device
from backend.models.pretrained import load, load_weights

_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
DIGIT_CLASSES = tuple(f"{digit}, {word}, digit {digit}" for digit, word in enumerate(_WORDS))


@dataclass(frozen=True)
class Classifier:
    network: nn.Module  # takes (batch, channels, side, side) in [0, 1]
    classes: tuple[str, ...]  # each a list of synonyms, as in "tabby, tabby cat"
    side: int
    norm: Norm | None = None  # which digit network it is; None for a pretrained model
    frozen: tuple[str, ...] = ()
    is_transformer: bool = False

    @property
    def has_batch_norm(self) -> bool:
        return any(name.endswith("running_mean") for name, _ in self.network.named_buffers())

    def name_of(self, index: int) -> str:
        return "" if index == UNLABELLED else self.classes[index].partition(",")[0]

    def settings(self, method: str, continual: bool) -> dict[str, Any]:
        """A method's tuned settings for the digits. For a pretrained model, those of SaTeen's authors."""
        if self.norm:
            return tuned_settings(method, self.norm)
        rates = (5e-4, 1e-3) if self.is_transformer else (1e-4, 2.5e-4)
        settings: dict[str, Any] = {"learning_rate": rates[0 if continual else 1], "frozen": self.frozen}
        if method in ("sateen", "no_intra", "no_inter"):
            settings["components"] = min(64, len(self.classes) - 1)
            if method == "no_intra" or (self.is_transformer and continual):
                settings["intra_weight"] = 0.0 if method == "no_intra" else 0.2
            if method == "no_inter":
                settings["inter_weight"] = 0.0
        return settings


def digit_classifier(norm: Norm, path: Path = SHIPPED) -> Classifier:
    """It stays on the CPU, since a GPU would only wait for so small a network."""
    return Classifier(load_network(norm, path), DIGIT_CLASSES, SIDE, norm)


@lru_cache(maxsize=1)
def pretrained_classifier(name: str) -> Classifier:
    """A transformers image classifier, by hub name or folder. It is shared between callers."""
    from transformers import AutoModelForImageClassification

    model = load_weights(AutoModelForImageClassification, name, dtype=torch.float32)
    processor = load(_ProcessorSettings, name)
    if getattr(model.config, "num_channels", 3) != 3:
        raise InputError(f"{name} does not take colour pictures. Choose a model with three input channels.")
    sizes = (getattr(model.config, "image_size", None), processor.get("crop_size"), processor.get("size"))
    network = _Standardised(model, processor).to(best_device()).eval().requires_grad_(False)
    return Classifier(
        network,
        classes=tuple(str(model.config.id2label[index]) for index in range(model.config.num_labels)),
        side=_side(next(filter(None, sizes), 224)),
        frozen=top_layers(network),
        is_transformer=hasattr(model.config, "num_attention_heads"),
    )


def top_layers(model: nn.Module) -> tuple[str, ...]:
    """The normalisation layers from the last quarter of the model's list of stages or blocks on.

    As in the paper, that is a ResNet's last stage, or ViT-B's last three blocks and its final norm.
    """
    modules = dict(model.named_modules())
    stack = next((name for name, module in modules.items() if isinstance(module, nn.ModuleList)), None)
    depth = 0 if stack is None else len(list(modules[stack].children()))
    if depth < 4:
        return ()
    names = list(modules)
    later = names[names.index(f"{stack}.{depth - depth // 4}") :]
    return tuple(name for name in later if isinstance(modules[name], NORMS))


def labels_for(folders: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """The one class that each folder names, by a synonym or by its index, or else `UNLABELLED`."""
    meanings: dict[str, set[int]] = {}
    for index, synonyms in enumerate(classes):
        for name in (synonyms, *synonyms.split(",")):
            meanings.setdefault(_key(name), set()).add(index)
    known = {str(index): index for index in range(len(classes))}
    known |= {name: found.pop() for name, found in meanings.items() if name and len(found) == 1}
    return np.array([known.get(_key(folder), UNLABELLED) for folder in folders], dtype=np.int64)


def _key(name: str) -> str:
    return re.sub(r"^0+(?=\d)", "", re.sub(r"[\W_]+", "", name.casefold()))


def _side(size: Any) -> int:
    if isinstance(size, dict):
        size = list(filter(None, size.values()))
    return int(np.min(size))


class _ProcessorSettings:
    """An image processor's numbers alone, which need no torchvision."""

    @staticmethod
    def from_pretrained(source: str, **options: Any) -> dict[str, Any]:
        from transformers.image_processing_base import ImageProcessingMixin

        return ImageProcessingMixin.get_image_processor_dict(source, **options)[0]


class _Standardised(nn.Module):
    def __init__(self, model: nn.Module, processor: dict[str, Any]) -> None:
        super().__init__()
        self.model = model
        for name, neutral in (("image_mean", 0.0), ("image_std", 1.0)):
            values = processor.get("do_normalize", True) and processor.get(name)
            self.register_buffer(name, torch.tensor(values or neutral).reshape(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.model((images - self.get_buffer("image_mean")) / self.get_buffer("image_std")).logits
