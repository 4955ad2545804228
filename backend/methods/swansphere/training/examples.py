"""A corpus as the networks read it: latents, small pictures and text states."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from backend.methods.swansphere.clock import CLIP_PATCHES
from backend.methods.swansphere.codec import Codec, frames_of
from backend.methods.swansphere.conditions import Conditions
from backend.methods.swansphere.text import TEXT_TOKENS, TEXT_WIDTH, TextEncoder
from backend.methods.swansphere.training.corpus import Corpus
from backend.methods.swansphere.training.loop import Steps


@dataclass(frozen=True)
class Examples:
    """N clips, on the CPU."""

    latents: Tensor  # (N, frames, LATENT)
    video: Tensor  # (N, P, VIDEO_WIDTH)
    text: Tensor  # (N, TEXT_TOKENS, TEXT_WIDTH)
    words: Tensor  # (N, TEXT_TOKENS)
    first_patch: Tensor  # (N,)
    shows_sources: Tensor  # (N,)

    def with_video(self, size: int, rng: torch.Generator) -> Tensor:
        """Random rows whose video shows their sources."""
        rows = self.shows_sources.nonzero()[:, 0]
        return rows[torch.randint(len(rows), (size,), generator=rng)]

    def batch(self, rows: Tensor, rng: torch.Generator) -> tuple[Tensor, Conditions]:
        """Clips with a caption come with the text alone, with both, or with the video alone."""
        size = len(rows)
        chance = torch.rand(size, generator=rng)
        uses_text = self.words[rows].any(1) & ((chance < 0.9) | ~self.shows_sources[rows])
        uses_video = ~uses_text | (chance > 0.7)
        # Noise on the words makes the model bear words that it has not met.
        text = self.text[rows].float() + 0.25 * torch.randn(size, TEXT_TOKENS, TEXT_WIDTH, generator=rng)
        words = self.words[rows] & uses_text[:, None]
        longest = int(words.sum(1).max())
        return self.latents[rows].float(), Conditions(
            self.video[rows].float() * uses_video[:, None, None],
            text[:, :longest],
            words[:, :longest],
            self.first_patch[rows, None] + torch.arange(CLIP_PATCHES),
        )


def spectra_of(corpus: Corpus, clips: int) -> Steps:
    """`frames_of` the first clips, with all their frames in one row."""
    parts, count = [], min(clips, len(corpus))
    for index in range(count):
        compressed, energy, intensity = frames_of(torch.from_numpy(corpus.clip(index).ambix)[None])
        parts.append((compressed[0].half(), energy[0].bfloat16(), intensity[0].bfloat16()))
        if index % 100 == 0:
            yield index / count, f"clip {index + 1:,} of {count:,}"
    return [torch.cat(column) for column in zip(*parts, strict=True)]


def encoded(corpus: Corpus, codec: Codec, indices: range) -> Steps:
    """Those clips, with latents in place of their sound."""
    clips, latents, device = [], [], next(codec.parameters()).device
    for index in indices:
        clip = corpus.clip(index)
        latents.append(codec.encode(torch.from_numpy(clip.ambix)[None].to(device)).half().cpu())
        clips.append((clip.pictures, clip.caption, clip.first_patch, clip.shows_sources))
        if index % 100 == 0:
            yield index / len(corpus), f"clip {index + 1:,} of {len(corpus):,}"
    pictures, captions, first_patch, shows_sources = zip(*clips, strict=True)
    return {
        "latents": torch.cat(latents),
        "pictures": torch.from_numpy(np.stack(pictures)),
        "captions": list(captions),
        "first_patch": torch.tensor(first_patch),
        "shows_sources": torch.tensor(shows_sources),
    }


def read_captions(captions: list[str], encoder: TextEncoder) -> Steps:
    """Fit the encoder's whitening, and give every caption's states. Long captions are cut."""
    rows = sorted(
        (row for row, caption in enumerate(captions) if caption), key=lambda row: len(captions[row])
    )
    text = torch.zeros(len(captions), TEXT_TOKENS, TEXT_WIDTH, dtype=torch.float16)
    words = torch.zeros(len(captions), TEXT_TOKENS, dtype=torch.bool)
    if rows:
        encoder.fit([captions[row] for row in rows[:: 1 + len(rows) // 800]])
    for start in range(0, len(rows), 64):
        part = rows[start : start + 64]
        states, present = encoder([captions[row] for row in part], cut=True)
        text[part, : states.shape[1]], words[part, : states.shape[1]] = states.half().cpu(), present.cpu()
        if start % 640 == 0:
            yield start / len(rows), f"caption {start + 1:,} of {len(rows):,}"
    return {"text": text, "words": words, "encoder": encoder.state_dict()}
