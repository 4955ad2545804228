"""The baseline: a diffusion transformer of like size that denoises the whole clip at once."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from backend.methods.swansphere.clock import PATCH_FRAMES
from backend.methods.swansphere.codec import LATENT
from backend.methods.swansphere.conditions import Conditioner, Conditions
from backend.methods.swansphere.flow import Sampling, draw_times, flow_error, integrate
from backend.methods.swansphere.generator import Draws, Size
from backend.methods.swansphere.layers import Block, Cache, Prompt, normed, waves, zeroed


class WholeClipGenerator(nn.Module):
    """One token per latent frame. It reads the same codec, video features and prompts as the stream."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size.width
        self.conditioner = Conditioner(width)
        self.embed, self.time = nn.Linear(LATENT, width), nn.Linear(16, width)
        self.places = nn.Parameter(0.5 * torch.randn(PATCH_FRAMES, width))
        self.blocks = nn.ModuleList(
            Block(width, size.reach * PATCH_FRAMES, cross=index < size.planner_blocks, modulated=True)
            for index in range(size.planner_blocks + size.local_blocks - 1)
        )
        self.out = zeroed(width, LATENT)

    def forward(
        self,
        noisy: Tensor,
        time: Tensor,
        per_patch: Tensor,
        prompt: Prompt,
        caches: list[Cache] | None = None,
    ) -> Tensor:
        """ẑ, shaped like `noisy` (B, frames, LATENT), from `time` (B,) and `per_patch` (B, P, width)."""
        condition = self.time(waves(time, 8))[:, None]
        tokens = self.embed(noisy) + (per_patch[:, :, None] + self.places).flatten(1, 2) + condition
        for index, block in enumerate(self.blocks):
            cache = caches[index] if caches else None
            tokens = block(tokens, prompt=prompt, condition=functional.silu(condition), cache=cache)
        return self.out(normed(tokens))

    @staticmethod
    def draw(clips: int, patches: int, rng: torch.Generator) -> Draws:
        return {
            "noise": torch.randn(clips, patches * PATCH_FRAMES, LATENT, generator=rng),
            "time": draw_times((clips,), rng),
            "is_told": torch.rand(clips, generator=rng) > 0.1,
        }

    def error(self, latents: Tensor, conditions: Conditions, draws: Draws) -> Tensor:
        """Each clip's flow loss (B,)."""
        time = draws["time"][:, None, None]
        noisy = torch.lerp(draws["noise"], latents, time)
        guess = self(noisy, draws["time"], *self._read(conditions, draws["is_told"]))
        return flow_error(guess, latents, time).mean((1, 2))

    @torch.inference_mode()
    def sample(self, conditions: Conditions, sampling: Sampling, rng: torch.Generator) -> Tensor:
        """Latents (B, frames, LATENT), with classifier-free guidance of strength `sampling.plan`."""
        (clips, patches), device = conditions.patch.shape, conditions.patch.device
        copies = 1 if sampling.plan == 1 else 2
        rows = torch.arange(copies * clips, device=device)
        read = self._read(conditions.rows(rows % clips), rows < clips)
        caches = [Cache() for _ in self.blocks]

        def guess(noisy: Tensor, time: float) -> Tensor:
            guesses = self(noisy.repeat(copies, 1, 1), noisy.new_full((len(rows),), time), *read, caches)
            return torch.lerp(guesses[-clips:], guesses[:clips], sampling.plan)

        noise = torch.randn(clips, patches * PATCH_FRAMES, LATENT, generator=rng)
        return integrate(guess, noise.to(device), sampling.steps)

    def _read(self, conditions: Conditions, is_told: Tensor) -> tuple[Tensor, Prompt]:
        video, words = conditions.video * is_told[:, None, None], conditions.words & is_told[:, None]
        told = Conditions(video, conditions.text, words, conditions.patch)
        return self.conditioner.per_patch(told), self.conditioner.prompt(told.text, words)
