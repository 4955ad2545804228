"""The shipped shapes model, ready to draw."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from backend.installation import WEIGHTS
from backend.models.hardware import best_device
from backend.models.shapes import network
from backend.models.shapes.scenes import SIDE
from backend.models.shapes.text import TextEncoder
from backend.models.text_to_image import Pictures, check_seeds

SHIPPED = WEIGHTS / "shapes.safetensors"
SHIFT = 3.0  # SD3's, which spends most steps in strong noise


class ShapesModel:
    """Draws up to three coloured shapes from free text. It satisfies `TextToImage`."""

    name = "the shapes model"
    steps = 12
    guidance = 3.0
    batch = 16

    def __init__(self, weights: Path | None = None) -> None:
        self.device = best_device()
        self.denoiser = network.load(weights or SHIPPED).to(self.device)
        self.encoder = TextEncoder(self.device)
        self._states = lru_cache(maxsize=1024)(lambda prompt: self.encoder([prompt])[0])

    def tokens(self, prompt: str) -> list[str]:
        return self.encoder.tokens(prompt)

    @torch.inference_mode()
    def generate(
        self,
        prompts: Sequence[str],
        seeds: Sequence[int],
        *,
        steps: int | None = None,
        guidance: float | None = None,
        on_step: Callable[[Pictures], None] | None = None,
    ) -> Pictures:
        """Euler steps x ← x + (σ′ − σ)·v, with v = v_empty + guidance·(v_prompt − v_empty).

        The preview is the model's guess at the final picture, x − σ·v.
        """
        check_seeds(prompts, seeds)
        guidance = self.guidance if guidance is None else guidance
        branches = 2 if guidance > 1 else 1
        text = torch.stack(
            [self._states(prompt) for prompt in [""] * len(prompts) * (branches - 1) + [*prompts]]
        )
        noise = [np.random.default_rng(seed).standard_normal((3, SIDE, SIDE), np.float32) for seed in seeds]
        x = torch.from_numpy(np.stack(noise)).to(self.device)
        levels = noise_levels(steps or self.steps)
        for sigma, next_sigma in pairwise(levels):
            both = network.velocity(
                self.denoiser, x.repeat(branches, 1, 1, 1), x.new_full([len(text)], sigma), text
            )
            empty, prompted = both[: len(x)], both[-len(x) :]
            v = empty + guidance * (prompted - empty)
            if on_step:
                on_step(_pictures(x - sigma * v))
            x = x + (next_sigma - sigma) * v
        return _pictures(x)


def noise_levels(steps: int) -> list[float]:
    """σ = s·t / (1 + (s − 1)·t) at evenly spaced t from 1 to 0. There are `steps` + 1."""
    times = np.linspace(1, 0, steps + 1)
    return (SHIFT * times / (1 + (SHIFT - 1) * times)).tolist()


def _pictures(x: Tensor) -> Pictures:
    return ((x.clamp(-1, 1) + 1) * 127.5).round().byte().permute(0, 2, 3, 1).cpu().numpy()
