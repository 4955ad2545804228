"""The residual and its Jacobian in one fused loop, for the CPU. `features.py` is the same maths in torch.

Threads split the frequencies and never a sum, so the result does not depend on how many there are.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from backend.methods.mmd_reg.compiled import compiled, parallel_map
from backend.methods.mmd_reg.solver import Residual
from backend.threads import thread_budget

_LANES = 16  # clouds are padded to a multiple of this, so that no point is left to a scalar loop
_BLOCK = 1024  # points: they stay in the fastest cache, and their float32 sums stay accurate
_THREAD_WORK = 250_000  # points × frequencies; for less, waking a thread costs more than it saves


def _series(function: Callable[[np.ndarray], np.ndarray], degree: int) -> tuple[np.float32, ...]:
    """Coefficients in u², lowest first, of an even function of u in [−½, ½]."""
    fit = Chebyshev.interpolate(lambda square: function(np.sqrt(square)), degree, domain=[0, 0.25])
    return tuple(map(np.float32, fit.convert(kind=Polynomial).coef))


# For u in turns, sin 2πu = u·S(u²) and cos 2πu = C(u²), to within 2e-5. A library's sine does not vectorise.
_S = _series(lambda u: np.sin(2 * np.pi * u) / u, 4)
_C = _series(lambda u: np.cos(2 * np.pi * u), 5)


def fused_residual(
    source: np.ndarray,
    source_weights: np.ndarray,
    target: np.ndarray,
    target_weights: np.ndarray,
    frequencies: np.ndarray,
) -> Residual:
    """r(R, t) = Σᵢ aᵢ φ(R xᵢ + t) − Σⱼ bⱼ φ(yⱼ), shape (2D,), and its Jacobian, shape (2D, 6).

    The arguments are those of `mmd_residual`, as arrays. Phases are float32, so centre the clouds first.
    """
    waves = np.ascontiguousarray(frequencies, dtype=np.float64)
    moving = _columns(source, source_weights)
    goal = fused_embedding(target, target_weights, waves)

    def residual(pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moved, jacobian = _linearise(moving, waves, np.ascontiguousarray(pose), with_jacobian=True)
        return moved - goal, jacobian

    return residual


def fused_embedding(points: np.ndarray, weights: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Σᵢ aᵢ φ(pᵢ), shape (2D,), as `features.embed` defines it."""
    waves = np.ascontiguousarray(frequencies, dtype=np.float64)
    return _linearise(_columns(points, weights), waves, np.eye(4), with_jacobian=False)[0]


def _columns(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows x, y, z and weight, shape (4, N or a little more). The padding has weight 0."""
    columns = np.zeros((4, len(points) + -len(points) % _LANES), np.float32)
    columns[:3, : len(points)], columns[3, : len(points)] = points.T, weights
    return columns


def _linearise(
    columns: np.ndarray, waves: np.ndarray, pose: np.ndarray, *, with_jacobian: bool
) -> tuple[np.ndarray, np.ndarray]:
    count = len(waves)
    embedding, jacobian = np.empty(2 * count), np.empty((2 * count, 6))

    def fill(span: tuple[int, int]) -> None:
        _fill(columns, waves, pose, *span, with_jacobian, embedding, jacobian)

    parts = min(columns.shape[1] * count // _THREAD_WORK, thread_budget()) or 1
    parallel_map(fill, list(pairwise(count * part // parts for part in range(parts + 1))))
    return embedding, jacobian


@compiled
def _sine_cosine(turns: np.float32) -> tuple[np.float32, np.float32]:
    u = turns - np.rint(turns)
    q = u * u
    sine = u * (_S[0] + q * (_S[1] + q * (_S[2] + q * (_S[3] + q * _S[4]))))
    return sine, _C[0] + q * (_C[1] + q * (_C[2] + q * (_C[3] + q * (_C[4] + q * _C[5]))))


@compiled
def _fill(
    columns: np.ndarray,
    waves: np.ndarray,
    pose: np.ndarray,
    first: int,
    last: int,
    with_jacobian: bool,
    embedding: np.ndarray,
    jacobian: np.ndarray,
) -> None:
    """Write the sine and cosine rows of frequencies `first` to `last`, as `features.linearise` defines them.

    w·(R x + t) = (Rᵀw)·x + w·t, so the frequencies turn, and the points are only read.
    """
    turned = np.empty((last - first, 4), np.float32)
    for k in range(first, last):
        for c in range(4):
            phase = waves[k, 0] * pose[0, c] + waves[k, 1] * pose[1, c] + waves[k, 2] * pose[2, c]
            turned[k - first, c] = phase / (2 * np.pi)

    sums = np.zeros((last - first, 2, 4))  # Σ a·(sin, cos)·(x, y, z, 1)
    for start in range(0, columns.shape[1], _BLOCK):
        end = start + _BLOCK
        x, y, z, a = (
            columns[0, start:end],
            columns[1, start:end],
            columns[2, start:end],
            columns[3, start:end],
        )
        for k in range(last - first):
            wx, wy, wz, offset = turned[k, 0], turned[k, 1], turned[k, 2], turned[k, 3]
            s = sx = sy = sz = c1 = cx = cy = cz = np.float32(0)
            if with_jacobian:
                for i in range(len(a)):
                    sine, cosine = _sine_cosine(offset + wx * x[i] + wy * y[i] + wz * z[i])
                    sine, cosine = a[i] * sine, a[i] * cosine
                    s, sx, sy, sz = s + sine, sx + sine * x[i], sy + sine * y[i], sz + sine * z[i]
                    c1, cx, cy, cz = c1 + cosine, cx + cosine * x[i], cy + cosine * y[i], cz + cosine * z[i]
            else:
                for i in range(len(a)):
                    sine, cosine = _sine_cosine(offset + wx * x[i] + wy * y[i] + wz * z[i])
                    s, c1 = s + a[i] * sine, c1 + a[i] * cosine
            for c, value in enumerate((sx, sy, sz, s, cx, cy, cz, c1)):
                sums[k, c // 4, c % 4] += value

    count, moment = len(waves), np.empty(3)
    for k in range(first, last):
        for wave in range(2):  # the sine's derivative is the cosine, and the cosine's is minus the sine
            row, other, factor = k + wave * count, sums[k - first, 1 - wave], (1 - 2 * wave) / count**0.5
            embedding[row] = sums[k - first, wave, 3] / count**0.5
            for c in range(3):
                moment[c] = pose[c, 0] * other[0] + pose[c, 1] * other[1] + pose[c, 2] * other[2]
            for c in range(3):
                p, q = (c + 1) % 3, (c + 2) % 3
                jacobian[row, c] = factor * (moment[p] * waves[k, q] - moment[q] * waves[k, p])
                jacobian[row, 3 + c] = factor * other[3] * waves[k, c]
