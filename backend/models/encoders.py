"""Text and picture encoders as modules, so that a copy can be tuned. Each maps a list to (items, width)."""

import base64
import hashlib
from collections.abc import Generator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from backend.cache import cache_folder
from backend.data.picture_columns import load_picture
from backend.errors import InputError
from backend.models import pretrained
from backend.models.embedding import shared_embedder
from backend.models.hardware import best_device
from backend.models.language.cache import CallCache

PIXELS = "pixels"  # in place of a picture model's name
_MOST_TOKENS, _LOADED_SIDE, _PIXEL_SIDE = 256, 512, 16
_CHARACTERS_AT_ONCE, _PICTURES_AT_ONCE = 3000, 2  # each about a third of a second on one core


class TextEncoder(nn.Module):
    """The vectors of `backend.models.embedding.Embedder`, with gradients."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.tokenizer, self.network = shared_embedder(name).parts

    def forward(self, texts: Sequence[str]) -> Tensor:
        options = {"padding": True, "truncation": True, "max_length": _MOST_TOKENS, "return_tensors": "pt"}
        batch = self.tokenizer(list(texts), **options).to(self.network.device)
        states = self.network(**batch).last_hidden_state * batch.attention_mask[..., None]
        return nn.functional.normalize(states.sum(dim=1), dim=-1)


class PictureEncoder(nn.Module):
    """A transformers vision model's pooled output. `PIXELS` gives the picture itself, at 16 × 16."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        parts: tuple[Any, Any] = (None, None) if name == PIXELS else _vision_model(name)
        self.processor, self.network = parts

    def forward(self, paths: Sequence[Path]) -> Tensor:
        pictures = [Image.fromarray(load_picture(path, _LOADED_SIDE)) for path in paths]
        if self.processor is None or self.network is None:
            small = [picture.resize((_PIXEL_SIDE, _PIXEL_SIDE), Image.Resampling.BOX) for picture in pictures]
            return torch.tensor(np.array(small)).flatten(1) / 255
        batch = self.processor(pictures, return_tensors="pt").pixel_values
        output = self.network(pixel_values=batch.to(self.network.device))
        pooled = getattr(output, "pooler_output", None)
        # A classifier's checkpoint has no weights for ViT's pooler, which would be random.
        is_vit = self.network.config.model_type in ("vit", "deit")
        return output.last_hidden_state.mean(dim=1) if pooled is None or is_vit else pooled.flatten(1)


@lru_cache(maxsize=1)
def _vision_model(name: str) -> tuple[Any, Any]:
    from transformers import AutoImageProcessor, AutoModel

    network = pretrained.load_weights(AutoModel, name, dtype=torch.float32)
    network = getattr(network, "vision_model", network)  # of a pair such as CLIP
    if network.main_input_name != "pixel_values":
        raise InputError(f"{name} does not read pictures. Choose one such as facebook/dinov2-small.")
    return pretrained.load(AutoImageProcessor, name), network.to(best_device()).eval()


def frozen_features(
    encoder: TextEncoder | PictureEncoder, items: Sequence[Any], *, keep: bool = True
) -> Generator[float, None, Tensor]:
    """Yields the fraction that is done, and returns (items, width), with NaN for an item that is None.

    With `keep`, a hub model's vectors stay on disk by their items' hash, so a second run is quick.
    """
    distinct = sorted({item for item in items if item is not None}, key=lambda item: (len(str(item)), item))
    keeps = keep and encoder.name != PIXELS and not Path(encoder.name).expanduser().is_dir()
    cache = CallCache(cache_folder() / "features-1.sqlite")
    vectors: dict[Any, np.ndarray] = {}
    while len(vectors) < len(distinct):
        batch = _next_batch(distinct[len(vectors) : len(vectors) + 64])
        key = _key(encoder.name, batch) if keeps else b""
        if known := keeps and cache.get([key]):
            found = np.frombuffer(base64.b64decode(known[key]), "<f4").reshape(len(batch), -1)
        else:
            with torch.no_grad():
                found = encoder(batch).cpu().numpy().astype("<f4")
            if keeps:
                cache.put({key: base64.b64encode(found.tobytes()).decode()})
        vectors.update(zip(batch, found, strict=True))
        yield len(vectors) / len(distinct)
    missing = np.full_like(vectors[distinct[0]], np.nan)
    return torch.from_numpy(np.stack([vectors.get(item, missing) for item in items]))


def _next_batch(items: list[Any]) -> list[Any]:
    if isinstance(items[0], Path):
        return items[:_PICTURES_AT_ONCE]
    return items[: max(1, _CHARACTERS_AT_ONCE // min(len(items[-1]), 5 * _MOST_TOKENS))]


def _key(model: str, batch: Sequence[str | Path]) -> bytes:
    """Of the whole batch: a vector's rounding depends on its neighbours, and must not on earlier runs."""
    digest = hashlib.sha256(model.encode() + b"\0")
    for item in batch:
        content = item.read_bytes() if isinstance(item, Path) else item.encode(errors="replace")
        digest.update(hashlib.sha256(content).digest())
    return digest.digest()
