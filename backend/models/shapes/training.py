"""The recipe of the shapes model: rectified flow on scenes that are drawn afresh at every step."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from backend.models.hardware import best_device, has_fast_bfloat16
from backend.models.shapes import network as networks
from backend.models.shapes.captions import training_captions
from backend.models.shapes.scenes import Request, draw
from backend.models.shapes.text import TextEncoder
from backend.training.checkpoints import save_atomically


@dataclass(frozen=True)
class Recipe:
    steps: int = 10_000
    batch: int = 64
    captions: int = 24_000  # encoded once
    empty_share: float = 0.1  # of prompts, for guidance
    matrix_rate: float = 4e-3  # Muon, for the attention and feed-forward matrices
    other_rate: float = 2e-3  # AdamW, for the rest
    warm_up: int = 100
    cool_down: float = 0.5  # the last share of the steps, in which the rates fall linearly to 0
    # logit(σ) is normal. Flat shapes stand out in strong noise, so the layout is settled near σ = 0.9.
    logit_mean: float = 1.0
    logit_spread: float = 1.4
    seed: int = 0


@dataclass(frozen=True)
class Examples:
    """Captions as whitened text states (N, tokens, width). Entry 0 is the empty prompt."""

    requests: list[Request]
    states: Tensor
    mean: Tensor
    whitening: Tensor


def run(out: Path, folder: Path, steps: int | None, seed: int) -> Iterator[tuple[float, str]]:
    """The shipped recipe, for `livepaper train shapes`. Compiling takes a minute, so short runs skip it."""
    recipe = Recipe(steps=steps or Recipe.steps, seed=seed)
    yield 0.0, "Encoding the captions"
    for step, loss in train(out, folder, recipe, compiled=recipe.steps > 500):
        if step % 20 == 0 or step == recipe.steps:
            yield step / recipe.steps, f"Step {step:,} of {recipe.steps:,}, loss {loss:.4f}"


def train(
    out: Path, folder: Path, recipe: Recipe, *, compiled: bool = True, checkpoint_seconds: float = 120
) -> Iterator[tuple[int, float]]:
    """Yield (finished steps, loss). Each checkpoint also writes `out`; a later call resumes from `folder`."""
    device = best_device()
    folder.mkdir(parents=True, exist_ok=True)
    examples = _examples(recipe, device, folder)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        network = _initial_network().to(device)
    optimizers = _optimizers(network, recipe)
    checkpoint = folder / f"checkpoint-{_digest(recipe, examples.requests)}.pt"
    first = _resume(checkpoint, [network, *optimizers])
    loss_of: Callable[..., Tensor] = flow_loss
    if compiled and shutil.which("g++"):
        loss_of = torch.compile(flow_loss, dynamic=False, options={"pattern_matcher": False})
    saved = time.monotonic()
    for step in range(first, recipe.steps):
        scale = min(1, (step + 1) / recipe.warm_up, (1 - step / recipe.steps) / recipe.cool_down)
        batch = [part.to(device) for part in _batch(examples, recipe, step)]
        with _fast_arithmetic(device):
            loss = loss_of(network, *batch)
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        for optimizer, rate in zip(optimizers, (recipe.matrix_rate, recipe.other_rate), strict=True):
            optimizer.param_groups[0]["lr"] = scale * rate
            optimizer.step()
            optimizer.zero_grad()
        if step + 1 == recipe.steps or time.monotonic() - saved > checkpoint_seconds:
            _save_checkpoint(checkpoint, step + 1, [network, *optimizers])
            networks.save(_unwhitened(network, examples), out, {**asdict(recipe), "finished_steps": step + 1})
            saved = time.monotonic()
        yield step + 1, loss.item()
    checkpoint.unlink(missing_ok=True)


def flow_loss(network: Any, clean: Tensor, noise: Tensor, sigma: Tensor, text: Tensor) -> Tensor:
    """mean ‖v(x_σ, σ, text) − (ε − x)‖², with x_σ = (1 − σ)·x + σ·ε. Shapes are those of `velocity`."""
    noisy = torch.lerp(clean, noise, sigma[:, None, None, None])
    return (networks.velocity(network, noisy, sigma, text).float() - (noise - clean)).square().mean()


@contextmanager
def _fast_arithmetic(device: torch.device) -> Iterator[None]:
    """bfloat16, with attention as plain matrix products: the fused CPU kernel's backward pass is slow."""
    was_allowed = torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
    try:
        with (
            torch.autocast(device.type, torch.bfloat16, has_fast_bfloat16(device)),
            sdpa_kernel(SDPBackend.MATH),
        ):
            yield
    finally:
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(was_allowed)


def _examples(recipe: Recipe, device: torch.device, folder: Path) -> Examples:
    """Whitening lifts the faint directions of the states that tell "left of" from "right of"."""
    captions = training_captions(recipe.captions, recipe.seed)
    texts = {text: row for row, text in enumerate(dict.fromkeys(["", *(item.text for item in captions)]))}
    path = folder / f"states-{_digest(texts)}.pt"
    if not path.is_file():
        encoder, ordered = TextEncoder(device), list(texts)
        with _fast_arithmetic(device):
            parts = [encoder(ordered[start : start + 64]).half().cpu() for start in range(0, len(texts), 64)]
        save_atomically(torch.cat(parts), path)
    states = torch.load(path, weights_only=True)
    sample = states[:4000].flatten(0, 1).float()
    mean = sample.mean(0)
    variances, axes = torch.linalg.eigh(sample.T.cov())
    whitening = (axes * (variances + 0.03 * variances.mean()).rsqrt()) @ axes.T
    rows = [0, *(texts[item.text] for item in captions)]
    return Examples([Request(), *(item.request for item in captions)], states[rows], mean, whitening)


def _batch(examples: Examples, recipe: Recipe, step: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Clean pictures, noise, noise levels and text. It depends on the step alone, so a resumed run agrees."""
    rng, size = np.random.default_rng([recipe.seed, step]), recipe.batch
    rows = rng.integers(1, len(examples.requests), size) * (rng.random(size) >= recipe.empty_share)
    pictures = np.stack([draw(examples.requests[row], rng) for row in rows])
    clean = torch.from_numpy(pictures).permute(0, 3, 1, 2).contiguous() / 127.5 - 1
    noise = torch.from_numpy(rng.standard_normal(clean.shape, dtype=np.float32))
    strata = (torch.arange(size) + rng.uniform(0.001, 0.999)) / size
    sigma = torch.sigmoid(recipe.logit_mean + recipe.logit_spread * torch.special.ndtri(strata))
    return clean, noise, sigma, (examples.states[rows].float() - examples.mean) @ examples.whitening


def _initial_network() -> Any:
    """Each block starts as the identity, with open gates and zero outputs. The positions are learned."""
    network = networks.build()
    positions = network.pos_embed.pos_embed
    del network.pos_embed.pos_embed
    network.pos_embed.pos_embed = nn.Parameter(2 * (positions - positions.mean(1, keepdim=True)))
    with torch.no_grad():
        for name, layer in network.named_modules():
            if name.endswith((".linear", "to_out.0", "to_add_out", "net.2", "proj_out")):
                layer.weight.zero_()
                layer.bias.zero_()
                if layer.out_features == 6 * network.inner_dim:  # shift, scale and gate, twice
                    layer.bias.view(6, -1)[[2, 5]] = 1
    return network


def _optimizers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in network.named_parameters():
        is_matrix = parameter.ndim == 2 and any(
            part in name for part in (".attn.", ".ff", "context_embedder")
        )
        (matrices if is_matrix else others).append(parameter)
    return [
        torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
    ]


def _unwhitened(network: nn.Module, examples: Examples) -> dict[str, Tensor]:
    """The weights for raw text states: W·M·(h − μ) + b = (W·M)·h + (b − W·M·μ), with M symmetric."""
    state = {name: value.cpu() for name, value in network.state_dict().items()}
    weight = state["context_embedder.weight"] @ examples.whitening
    bias = state["context_embedder.bias"] - weight @ examples.mean
    return {**state, "context_embedder.weight": weight, "context_embedder.bias": bias}


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _resume(checkpoint: Path, parts: list[Any]) -> int:
    if not checkpoint.is_file():
        return 0
    step, states = torch.load(checkpoint, map_location="cpu", weights_only=True)
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    return step


def _save_checkpoint(checkpoint: Path, step: int, parts: list[Any]) -> None:
    save_atomically([step, [part.state_dict() for part in parts]], checkpoint)
