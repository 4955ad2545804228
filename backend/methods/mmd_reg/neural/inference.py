"""Neural MMD-Reg from raw clouds to a pose. Poses and ℓ are in the clouds' own units."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from backend.errors import InputError
from backend.methods.mmd_reg.clouds import Extent, check_cloud
from backend.methods.mmd_reg.frequencies import draw_frequencies
from backend.methods.mmd_reg.kernel import fused_residual
from backend.methods.mmd_reg.neural.descriptors import Tokens, describe
from backend.methods.mmd_reg.neural.masks import point_overlap, solver_weights
from backend.methods.mmd_reg.neural.network import Form
from backend.methods.mmd_reg.neural.storage import load_network
from backend.methods.mmd_reg.poses import Frame, check_pose
from backend.methods.mmd_reg.solver import levenberg_marquardt

POINTS = 1024  # the most that are used of each cloud
TOKENS = 128
FEATURES = 512
FIXED_SCALE = 0.12  # radii, for the networks that predict none; chosen on the validation families
LEAST_POINTS = 32
_TOLERANCE = 3e-3  # length scales
_MOST_ITERATIONS = 100


@dataclass(frozen=True)
class Prepared:
    """A random sample of each cloud, in unit coordinates, and what the networks read of it."""

    frame: Frame
    source: Tensor  # (1, N, 3)
    target: Tensor  # (1, M, 3)
    source_rows: np.ndarray  # (N,): which of the given points were taken
    target_rows: np.ndarray  # (M,)
    tokens: Tokens  # of the source, then the target


@dataclass(frozen=True)
class Guess:
    """What a network predicts."""

    pose: np.ndarray  # (4, 4), source onto target
    scale: float  # ℓ
    source_overlap: np.ndarray  # (N,): the probability that the target sees a prepared point too
    target_overlap: np.ndarray  # (M,). Both are all 1 in the unsupervised form


@dataclass(frozen=True)
class NeuralRegistration:
    prepared: Prepared
    guess: Guess
    path: tuple[np.ndarray, ...]  # the solver's poses, from the guess on

    @property
    def pose(self) -> np.ndarray:
        """The 4×4 matrix that puts the source onto the target."""
        return self.path[-1]


def register_neural(
    source: ArrayLike,
    target: ArrayLike,
    form: Form = "supervised",
    *,
    model: Path | None = None,
    seed: int = 0,
) -> NeuralRegistration:
    """Predict a pose with a network, and solve MMD-Reg from there.

    Args:
        source: The cloud to move, shape (N, 3), in any unit.
        target: The cloud that stays, shape (M, 3), in the same unit.
        form: "supervised" also predicts the overlap and ℓ. "unsupervised" expects full overlap.
        model: A file made by `livepaper train mmd-reg`. By default, the shipped one.
        seed: Fixes the sample of points and the frequencies.
    """
    prepared = prepare(source, target, seed=seed)
    return refine(prepared, predict(prepared, form, model=model), seed=seed)


def prepare(source: ArrayLike, target: ArrayLike, *, seed: int = 0) -> Prepared:
    """Sample, centre and describe two clouds. Repeated points count once, and far strays are skipped."""
    rng = np.random.default_rng(seed)
    (x, x_rows), (y, y_rows) = _sample(source, "The source", rng), _sample(target, "The target", rng)
    radius = max(float(np.sqrt(cloud.var(axis=0).sum())) for cloud in (x, y))
    frame = Frame(x.mean(axis=0), y.mean(axis=0), radius)
    moving, fixed = (torch.tensor(cloud[None], dtype=torch.float32) for cloud in frame.unit_clouds(x, y))
    count = min(TOKENS, len(x), len(y))
    return Prepared(
        frame, moving, fixed, x_rows, y_rows, Tokens.join([describe(moving, count), describe(fixed, count)])
    )


def predict(prepared: Prepared, form: Form = "supervised", *, model: Path | None = None) -> Guess:
    """One pass of a network, without the solver."""
    prediction = load_network(form, model)(prepared.tokens)
    overlaps = [np.ones(cloud.shape[1]) for cloud in (prepared.source, prepared.target)]
    if prediction.overlap is not None:
        sides = (
            (prepared.source, prepared.target),
            prepared.tokens.points.split(1),
            prediction.overlap.split(1),
        )
        overlaps = [point_overlap(*side)[0].numpy() for side in zip(*sides, strict=True)]
    scale = FIXED_SCALE if prediction.scale is None else float(prediction.scale)
    return Guess(_given_units(prediction.pose, prepared.frame), scale * prepared.frame.radius, *overlaps)


def refine(prepared: Prepared, guess: Guess, *, seed: int = 0) -> NeuralRegistration:
    """One solve, at the guess's ℓ and from its pose, on the points that it takes to overlap.

    It needs no gradient, so it runs the layer's forward pass on the fused kernel.
    """
    if not 0 < guess.scale < np.inf:
        raise InputError(f"The length scale is {guess.scale}. Use a fifth or so of the clouds' radius.")
    frame, scale = prepared.frame, guess.scale / prepared.frame.radius
    arrays = []
    for cloud, overlap in ((prepared.source, guess.source_overlap), (prepared.target, guess.target_overlap)):
        kept = solver_weights(torch.tensor(overlap[None], dtype=torch.float32)).bool()
        arrays += [cloud[kept].double().numpy(), np.full(int(kept.sum()), 1 / len(overlap))]
    arrays.append(draw_frequencies(FEATURES, "laplace", np.random.default_rng([seed, 1])) / scale)
    start = frame.to_unit(check_pose(guess.pose, "The guess"))
    steps = levenberg_marquardt(
        fused_residual(*arrays), start, tolerance=_TOLERANCE * scale, max_iterations=_MOST_ITERATIONS
    )
    return NeuralRegistration(prepared, guess, tuple(frame.from_unit(step.pose) for step in steps))


def _sample(points: ArrayLike, name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to `POINTS` distinct points in random order, and their rows."""
    cloud = check_cloud(points, name)
    rows = rng.permutation(np.flatnonzero(Extent.of(cloud).holds(cloud)))
    for candidates in (rows[: 4 * POINTS], rows):  # all rows only if nearly all are repeats
        chosen = candidates[np.sort(np.unique(cloud[candidates], axis=0, return_index=True)[1])][:POINTS]
        if len(chosen) == POINTS:
            break
    if len(chosen) < LEAST_POINTS:
        raise InputError(
            f"{name} has only {len(chosen)} distinct points, too few for the network to see a shape. "
            f"Use at least {LEAST_POINTS}; 500 or more work well."
        )
    return cloud[chosen], chosen


def _given_units(pose: Tensor, frame: Frame) -> np.ndarray:
    """Orthonormal in float64 first: far from the origin, float32's rounding would become a shift."""
    return frame.from_unit(check_pose(pose[0].double().numpy(), "The network's pose"))
