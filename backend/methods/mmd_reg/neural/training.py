"""The recipe behind `livepaper train mmd-reg`: three networks, and then the supervised one's length scale."""

import hashlib
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from backend.methods.mmd_reg.neural import storage
from backend.methods.mmd_reg.neural.batched_layer import Problems
from backend.methods.mmd_reg.neural.batches import Clouds, Labels, draw_batch, shape_pool
from backend.methods.mmd_reg.neural.descriptors import Tokens, describe
from backend.methods.mmd_reg.neural.losses import (
    batch_frequencies,
    solved_loss,
    starts_near,
    supervised_loss,
    unsupervised_loss,
)
from backend.methods.mmd_reg.neural.masks import point_overlap, solver_weights
from backend.methods.mmd_reg.neural.network import Architecture, Form, Network
from backend.models.hardware import best_device
from backend.training.checkpoints import save_atomically
from backend.training.muon import Muon

_LARGEST_PULL = 0.5  # |d loss / dℓ| of one pair


@dataclass(frozen=True)
class Phase:
    form: Form
    steps: int
    rate: float = 4e-3  # of Muon; AdamW, for vectors and thin matrices, gets half
    batch: int = 16
    points: int = 512  # in each cloud
    tokens: int = 64
    least_kept: float = 0.6  # the smallest share of a shape that a cloud covers
    features: int = 0  # the layer's D, where it is used
    scales: tuple[float, float] = (0.5, 0.2)  # the unsupervised form's ℓ at the first and last step
    scale_only: bool = False  # the supervised form's stage 2


@dataclass(frozen=True)
class Recipe:
    phases: tuple[Phase, ...] = (
        Phase("supervised", 4000),
        Phase("baseline", 4000),
        Phase("unsupervised", 1200, rate=2e-3, least_kept=1.0, features=64),
        # The slope along ℓ is mostly noise below ℓ ≈ 0.25 with 512 frequencies, so this phase needs many.
        Phase("supervised", 90, rate=1.5e-2, batch=4, tokens=128, features=4096, scale_only=True),
    )
    architecture: Architecture = Architecture()
    shapes: int = 5600
    seed: int = 0


def run(out: Path, folder: Path, steps: int | None, seed: int) -> Iterator[tuple[float, str]]:
    """The shipped recipe. `steps` is the first phase's length; the others keep their proportion to it."""
    recipe = Recipe(seed=seed)
    if steps:
        share = steps / recipe.phases[0].steps
        phases = tuple(replace(phase, steps=max(1, round(share * phase.steps))) for phase in recipe.phases)
        recipe = replace(recipe, phases=phases, shapes=min(recipe.shapes, steps * phases[0].batch))
    yield 0.0, "Generating shapes"
    yield from train(out, folder, recipe)


def train(
    out: Path, folder: Path, recipe: Recipe, *, checkpoint_seconds: float = 60
) -> Iterator[tuple[float, str]]:
    """Yield (fraction done, message), and write `out` at the end. A later call resumes from `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    trainer, total, done = _Trainer(recipe), sum(phase.steps for phase in recipe.phases), 0
    checkpoints = []
    for index, phase in enumerate(recipe.phases):
        history = [earlier for earlier in recipe.phases[: index + 1] if earlier.form == phase.form]
        digest = hashlib.sha256(repr(replace(recipe, phases=tuple(history))).encode()).hexdigest()[:16]
        checkpoints.append(folder / f"{phase.form}-{digest}.pt")
        name = "length scale" if phase.scale_only else f"{phase.form} network"
        for step, loss in trainer.fit(phase, checkpoints[-1], checkpoint_seconds):
            yield (done + step) / total, f"The {name}: step {step:,} of {phase.steps:,}, loss {loss:.3f}"
        done += phase.steps
    storage.save(trainer.networks, out, asdict(recipe))
    for checkpoint in checkpoints:
        checkpoint.unlink()


class _Trainer:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.networks: dict[Form, Network] = {}
        self._pools: dict[int, Tensor] = {}

    def _draw(self, phase: Phase, size: int, rng: np.random.Generator) -> tuple[Clouds, Labels]:
        if phase.points not in self._pools:
            shapes = np.random.default_rng([self.recipe.seed, 0])
            pool = shape_pool("training", self.recipe.shapes, 4 * phase.points, shapes)
            self._pools = {phase.points: pool.to(best_device())}
        return draw_batch(self._pools[phase.points], size, phase.points, rng, least_kept=phase.least_kept)

    def fit(self, phase: Phase, checkpoint: Path, checkpoint_seconds: float) -> Iterator[tuple[int, float]]:
        """Yield (finished steps, recent mean loss). A batch depends on its step alone, so resuming agrees."""
        network = self._network(phase).train(not phase.scale_only)
        optimizers = _optimizers(network, phase)
        parts: list[Any] = [network, *optimizers]
        first = 0
        if checkpoint.is_file():
            first, states = torch.load(checkpoint, map_location="cpu", weights_only=True)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        saved, losses = time.monotonic(), []
        for step in range(first, phase.steps):
            rng = np.random.default_rng([self.recipe.seed, 1 + phase.scale_only, step])
            clouds, labels = self._draw(phase, phase.batch, rng)
            if phase.form == "unsupervised":
                loss = _without_labels(network, clouds, phase, step / phase.steps, rng)
            elif phase.scale_only:
                loss = _through_layer(network, clouds, labels, phase, rng)
            else:
                tokens = _tokens(clouds, phase)
                loss = supervised_loss(network(tokens), tokens, labels)
            _descend(
                loss, network, optimizers, phase.rate * min(1, (step + 1) / 20, 2 - 2 * step / phase.steps)
            )
            losses.append(loss.item())
            if step + 1 == phase.steps or time.monotonic() - saved > checkpoint_seconds:
                save_atomically([step + 1, [p.state_dict() for p in parts]], checkpoint)
                saved = time.monotonic()
            if len(losses) == 20 or step + 1 == phase.steps:
                yield step + 1, float(np.mean(losses))
                losses = []

    def _network(self, phase: Phase) -> Network:
        if phase.form not in self.networks:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(self.recipe.seed)
                network = Network(phase.form, self.recipe.architecture).to(best_device())
            rng = np.random.default_rng([self.recipe.seed, 3])
            clouds, _ = self._draw(phase, 4 * phase.batch, rng)
            network.calibrate(_tokens(clouds, phase).invariants)
            self.networks[phase.form] = network
        return self.networks[phase.form]


def _tokens(clouds: Clouds, phase: Phase) -> Tokens:
    return describe(torch.cat([clouds.source, clouds.target]), phase.tokens)


def _without_labels(
    network: Network, clouds: Clouds, phase: Phase, progress: float, rng: np.random.Generator
) -> Tensor:
    pose = network(_tokens(clouds, phase)).pose
    scales = pose.new_full((len(pose),), float(np.interp(progress, (0, 1), phase.scales)))
    return unsupervised_loss(pose, clouds, batch_frequencies(scales, phase.features, "gaussian", rng))


def _through_layer(
    network: Network, clouds: Clouds, labels: Labels, phase: Phase, rng: np.random.Generator
) -> Tensor:
    """Ours: pairs that start far off are left out, and no pair pulls on ℓ by more than a bound.

    Without both, the few pairs in a wrong or flat minimum drown the gradient of all the rest.
    """
    tokens = _tokens(clouds, phase)
    prediction = network(tokens)
    bound = _LARGEST_PULL / phase.batch
    prediction.scale.register_hook(lambda slope: slope.clamp(-bound, bound))
    near = starts_near(prediction.pose, labels.pose)
    if not near.any():
        return 0 * prediction.scale.sum()
    overlap = point_overlap(torch.cat([clouds.source, clouds.target]), tokens.points, prediction.overlap)
    frequencies = batch_frequencies(prediction.scale, phase.features, "laplace", rng)
    problems = Problems.of(clouds.source, clouds.target, frequencies, *solver_weights(overlap).chunk(2))
    return solved_loss(problems.select(near), prediction.pose[near], labels.pose[near])


def _optimizers(network: Network, phase: Phase) -> list[torch.optim.Optimizer]:
    adam: Callable[..., torch.optim.Optimizer] = torch.optim.AdamW
    if phase.scale_only:
        assert network.scale_head is not None
        network.requires_grad_(False)
        return [adam(network.scale_head.requires_grad_().parameters(), weight_decay=0.0)]
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for parameter in network.parameters():
        (matrices if parameter.ndim == 2 and min(parameter.shape) >= 32 else others).append(parameter)
    return [Muon(matrices, weight_decay=0.02), adam(others, betas=(0.9, 0.98), weight_decay=0.0, fused=True)]


def _descend(loss: Tensor, network: Network, optimizers: list[torch.optim.Optimizer], rate: float) -> None:
    loss.backward()
    norm = nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = rate if isinstance(optimizer, Muon) else rate / 2
        if norm.isfinite():
            optimizer.step()
        optimizer.zero_grad()
