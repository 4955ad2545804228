"""What a generator is told: a video, a prompt, or both."""

from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor, nn

from backend.methods.swansphere.clock import CLIP_PATCHES
from backend.methods.swansphere.layers import Block, Prompt, normed, waves
from backend.methods.swansphere.svac import VIDEO_WIDTH
from backend.methods.swansphere.text import TEXT_WIDTH


@dataclass(frozen=True)
class Conditions:
    video: Tensor  # (B, P, VIDEO_WIDTH), zero where there is none
    text: Tensor  # (B, L, TEXT_WIDTH)
    words: Tensor  # (B, L), false for padding, and all false where there is no prompt
    patch: Tensor  # (B, P): each patch's number in its clip

    def rows(self, index: Tensor) -> Self:
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, field.name).to(device) for field in fields(self)))


class Conditioner(nn.Module):
    """A missing video or prompt is a learned null embedding."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.see, self.read = nn.Linear(VIDEO_WIDTH, width), nn.Linear(TEXT_WIDTH, width)
        self.clock = nn.Linear(8, width)
        self.relate = Block(width, reach=12)
        self.no_video, self.no_text = (nn.Parameter(0.5 * torch.randn(width)) for _ in range(2))

    def prompt(self, text: Tensor, words: Tensor) -> Prompt:
        states = torch.cat([self.no_text.expand(len(text), 1, -1), self.read(text)], 1)
        present = torch.cat([words.new_ones(len(words), 1), words], 1)
        return Prompt(normed(self.relate(states, present=present)), present)

    def per_patch(self, conditions: Conditions) -> Tensor:
        """(B, P, width): the video's feature, and with a prompt, how far its move has come."""
        video = conditions.video
        seen = torch.where(video.any(-1, keepdim=True), self.see(video * VIDEO_WIDTH**0.5), self.no_video)
        along = ((conditions.patch + 0.5) / CLIP_PATCHES).clamp(max=1)
        return seen + self.clock(waves(along, 4)) * conditions.words.any(1)[:, None, None]
