"""The autoregressive diffusion transformer: a causal planner, and a local DiT that fills in each patch."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from backend.methods.swansphere.clock import PATCH_FRAMES
from backend.methods.swansphere.codec import LATENT, join, split
from backend.methods.swansphere.conditions import Conditioner, Conditions
from backend.methods.swansphere.flow import Sampling, draw_times, flow_error, grid, integrate
from backend.methods.swansphere.layers import Block, Cache, Prompt, normed, waves, zeroed

_BOTTLENECK, _SUMMARY = 16, 64
_STREAM_NOISE = 0.15  # γ of the planner's history while generating
Draws = dict[str, Tensor]


@dataclass(frozen=True)
class Size:
    width: int = 96
    planner_blocks: int = 3
    local_blocks: int = 3
    reach: int = 5  # patches that each planner block looks back
    # The DiT's history: the last patch, squeezed (the authors' code), or the last two as tokens (the paper).
    context: Literal["summary", "patches"] = "summary"


class Planner(nn.Module):
    """h_n from the patches before n, the video up to n, and the prompt."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.conditioner = Conditioner(size.width)
        self.embed, self.local = nn.Linear(LATENT, size.width), Block(size.width, PATCH_FRAMES)
        self.squeeze = nn.Sequential(
            nn.Linear(PATCH_FRAMES * size.width, _BOTTLENECK), nn.Linear(_BOTTLENECK, size.width)
        )
        self.start = nn.Parameter(0.5 * torch.randn(size.width))
        self.blocks = nn.ModuleList(
            Block(size.width, size.reach, causal=True, cross=True) for _ in range(size.planner_blocks)
        )

    def forward(
        self,
        previous: Tensor,
        known: Tensor,
        conditions: Conditions,
        prompt: Prompt,
        caches: list[Cache] | None = None,
    ) -> Tensor:
        """`previous` (B, P, PATCH_FRAMES, LATENT) counts where `known` (B, P) holds. Gives (B, P, width)."""
        summary = self.squeeze(normed(self.local(self.embed(previous.flatten(0, 1)))).flatten(1))
        tokens = torch.where(known[..., None], summary.unflatten(0, known.shape), self.start)
        tokens = tokens + self.conditioner.per_patch(conditions)
        for index, block in enumerate(self.blocks):
            tokens = block(tokens, prompt=prompt, cache=caches[index] if caches else None)
        return normed(tokens)


class LocalDit(nn.Module):
    """Denoises one patch, with attention in both directions among its frames."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, self.past_patches = size.width, 2 if size.context == "patches" else 1
        self.embed = nn.Linear(LATENT, width)
        self.places = nn.Parameter(0.5 * torch.randn(3 * PATCH_FRAMES, width))
        self.time, self.plan = nn.Linear(16, width), nn.Linear(width, width)
        self.summary = (
            nn.Sequential(nn.Linear(PATCH_FRAMES * LATENT, _SUMMARY), nn.SiLU(), nn.Linear(_SUMMARY, width))
            if size.context == "summary"
            else None
        )
        self.blocks = nn.ModuleList(
            Block(width, PATCH_FRAMES, modulated=True) for _ in range(size.local_blocks)
        )
        self.out = zeroed(width, LATENT)

    def condition(self, time: Tensor, plan: Tensor, history: Tensor) -> Tensor:
        """(..., N, width), from `time` (..., N or 1), `plan` (N, width) and the history.

        `history` is (N, past_patches·PATCH_FRAMES, LATENT). A dropped plan or history is zero.
        """
        condition = self.time(waves(time, 8)) + self.plan(plan)
        return condition if self.summary is None else condition + self.summary(history.flatten(1))

    def forward(
        self, noisy: Tensor, condition: Tensor, history: Tensor, caches: list[Cache] | None = None
    ) -> Tensor:
        """ẑ, shaped like `noisy` (N, PATCH_FRAMES, LATENT)."""
        noisy = torch.cat([history, noisy], 1) if self.summary is None else noisy
        tokens = self.embed(noisy) + self.places[: noisy.shape[1]] + condition[:, None]
        bent = functional.silu(condition[:, None])
        for index, block in enumerate(self.blocks):
            tokens = block(tokens, condition=bent, cache=caches[index] if caches else None)
        return self.out(normed(tokens[:, -PATCH_FRAMES:]))


class StreamingGenerator(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.planner, self.dit = Planner(size), LocalDit(size)

    @staticmethod
    def draw(clips: int, patches: int, rng: torch.Generator) -> Draws:
        """Everything random in `error`. DPO gives the winner, the loser and the reference the same."""
        shape = (clips, patches, PATCH_FRAMES, LATENT)
        chance, noised, strength = torch.rand(3, clips, patches, generator=rng)
        alone, misled = torch.rand(2, clips, 1, generator=rng)
        return {
            "noise": torch.randn(shape, generator=rng),
            "time": draw_times(shape[:2], rng),
            "history_noise": torch.randn(shape, generator=rng),
            "gamma": 0.5 * strength * (noised < 0.5),
            "keeps_plan": chance > 0.15,
            "keeps_history": chance > 0.3,
            # Ours: without these two, a small model copies direction from its history and ignores the rest.
            "has_past": (alone > 0.15) & (torch.arange(patches) > 0),
            "swerve": 0.7
            * torch.randn(clips, 1, 1, 1, 3, generator=rng)
            * (misled < 0.7)[..., None, None, None],
        }

    def error(self, latents: Tensor, conditions: Conditions, draws: Draws) -> Tensor:
        """Each clip's flow loss (B,), with its true past. `latents` is (B, frames, LATENT)."""
        clean = latents.unflatten(1, (-1, PATCH_FRAMES))
        content, vectors = split(clean)
        past = join(content, vectors + draws["swerve"])
        delayed = [functional.pad(past, (0, 0, 0, 0, lag, 0))[:, :-lag] for lag in (2, 1)]
        previous = _blurred(delayed[1], draws["history_noise"], draws["gamma"][..., None, None])
        prompt = self.planner.conditioner.prompt(conditions.text, conditions.words)
        plan = self.planner(previous, draws["has_past"], conditions, prompt) * draws["keeps_plan"][..., None]
        history = torch.cat(delayed[-self.dit.past_patches :], 2)
        history = history * (draws["keeps_history"] & draws["has_past"])[..., None, None]
        time = draws["time"][..., None, None]
        noisy, history = torch.lerp(draws["noise"], clean, time).flatten(0, 1), history.flatten(0, 1)
        condition = self.dit.condition(draws["time"].flatten(), plan.flatten(0, 1), history)
        guess = self.dit(noisy, condition, history).view_as(clean)
        return flow_error(guess, clean, time).mean((1, 2, 3))

    def sample(self, conditions: Conditions, sampling: Sampling, rng: torch.Generator) -> Tensor:
        """Whole clips of latents (B, frames, LATENT), patch by patch."""
        rollout = Rollout(self, conditions.text, conditions.words, sampling, rng, conditions.patch[:, :1])
        return torch.cat([rollout.next(video) for video in conditions.video.unbind(1)], 1)


class Rollout:
    """One stream's state: the planner's KV caches, and the last patches."""

    def __init__(
        self,
        generator: StreamingGenerator,
        text: Tensor,
        words: Tensor,
        sampling: Sampling,
        rng: torch.Generator,
        first_patch: Tensor | int = 0,
    ) -> None:
        self._planner, self._dit, self._sampling, self._rng = generator.planner, generator.dit, sampling, rng
        self._text, self._words = text, words
        with torch.no_grad():
            self._prompt = self._planner.conditioner.prompt(text, words)
        self._caches = [Cache() for _ in self._planner.blocks]
        self._local_caches = [Cache() for _ in self._dit.blocks]
        self._history = text.new_zeros(len(text), self._dit.past_patches * PATCH_FRAMES, LATENT)
        self._first, self._done = first_patch, 0

    def next(self, video: Tensor) -> Tensor:
        return self.fill(self.plan(video))

    @torch.inference_mode()
    def plan(self, video: Tensor) -> Tensor:
        """h_n (B, width), from this patch's video feature (B, VIDEO_WIDTH)."""
        patch = torch.full((len(video), 1), self._done, device=video.device)
        previous = _blurred(self._history[:, -PATCH_FRAMES:], self._noise(), _STREAM_NOISE)
        now = Conditions(video[:, None], self._text, self._words, self._first + patch)
        return self._planner(previous[:, None], patch > 0, now, self._prompt, self._caches)[:, 0]

    @torch.inference_mode()
    def fill(self, plan: Tensor) -> Tensor:
        """The patch (B, PATCH_FRAMES, LATENT) for that plan."""
        sampling, history = self._sampling, self._history
        branches = [
            (weight, plan * has_plan, history * has_history)
            for weight, has_plan, has_history in (
                (1 - sampling.plan, 0, 0),
                (sampling.plan - sampling.history, 1, 0),
                (sampling.history, 1, 1),
            )
            if weight
        ]
        weights = plan.new_tensor([branch[0] for branch in branches])[:, None, None, None]
        plans, histories = (
            torch.cat([item[1] for item in branches]),
            torch.cat([item[2] for item in branches]),
        )

        times = grid(sampling.steps)
        conditions = dict(
            zip(times, self._dit.condition(plan.new_tensor(times)[:, None], plans, histories), strict=True)
        )

        def guess(noisy: Tensor, time: float) -> Tensor:
            stacked = noisy.repeat(len(branches), 1, 1)
            guesses = self._dit(stacked, conditions[time], histories, self._local_caches)
            return (weights * guesses.unflatten(0, (len(branches), -1))).sum(0)

        patch = integrate(guess, self._noise(), sampling.steps)
        self._history, self._done = torch.cat([history[:, PATCH_FRAMES:], patch], 1), self._done + 1
        return patch

    def _noise(self) -> Tensor:
        return torch.randn(len(self._text), PATCH_FRAMES, LATENT, generator=self._rng).to(self._text.device)


def _blurred(patch: Tensor, noise: Tensor, gamma: Tensor | float) -> Tensor:
    """√(1 − γ)·z + √γ·ε, so that the planner does not build on its own small errors."""
    return (1 - gamma) ** 0.5 * patch + gamma**0.5 * noise
