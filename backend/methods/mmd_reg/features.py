"""Random Fourier features of a weighted cloud, their Jacobian, and the exact MMD that they estimate.

Axes: N and M count points, D counts frequencies. Everything here follows its inputs' device and dtype.
"""

import torch
from torch import Tensor

from backend.methods.mmd_reg.frequencies import Law, check_law, draw_frequencies

__all__ = ["Law", "draw_frequencies", "embed", "exact_mmd2", "kernel_mean", "linearise"]

# Points are summed in blocks of about this many phases, so that memory stays flat and in the CPU's cache.
_BLOCK = {"cpu": 2**16}
_ACCELERATOR_BLOCK = 2**24


def embed(points: Tensor, weights: Tensor, frequencies: Tensor) -> Tensor:
    """The cloud's mean embedding Σᵢ aᵢ φ(pᵢ), shape (2D,), with φ(p) = [sin(wₖ·p), cos(wₖ·p)]ₖ / √D.

    Args:
        points: The pᵢ, shape (N, 3).
        weights: The aᵢ, shape (N,).
        frequencies: The wₖ, already divided by the length scale, shape (D, 3).
    """
    sines, cosines = _trigonometric_sums(points, weights[None], frequencies)
    return torch.cat([sines[0], cosines[0]]) / len(frequencies) ** 0.5


def linearise(points: Tensor, weights: Tensor, frequencies: Tensor, pose: Tensor) -> tuple[Tensor, Tensor]:
    """The embedding of the moved cloud, shape (2D,), and its Jacobian, shape (2D, 6), in one O(N·D) pass.

    The Jacobian is for the update R ← exp([δω]ₓ) R, t ← t + δt, with columns (δω, δt).
    With qᵢ = R xᵢ and zᵢₖ = wₖ·(qᵢ + t):
        Sₖ = Σ aᵢ sin zᵢₖ    Vₖ = Σ aᵢ sin zᵢₖ qᵢ    sine row     [Uₖ × wₖ, Cₖ wₖ] / √D
        Cₖ = Σ aᵢ cos zᵢₖ    Uₖ = Σ aᵢ cos zᵢₖ qᵢ    cosine row  −[Vₖ × wₖ, Sₖ wₖ] / √D
    """
    turned = points @ pose[:3, :3].T
    factors = torch.cat([weights[None], weights * turned.T])
    sines, cosines = _trigonometric_sums(turned + pose[:3, 3], factors, frequencies)

    def rows(sums: Tensor) -> Tensor:
        return torch.cat([torch.linalg.cross(sums[1:].T, frequencies), sums[0, :, None] * frequencies], dim=1)

    root = len(frequencies) ** 0.5
    return torch.cat([sines[0], cosines[0]]) / root, torch.cat([rows(cosines), -rows(sines)]) / root


def kernel_mean(first: Tensor, second: Tensor, scale: float, law: Law = "gaussian") -> Tensor:
    """The mean of k(x, y) over all N·M pairs, where k(x, y) = E[φ(x)·φ(y)]. With d = (x − y) / ℓ:

    gaussian  k = exp(−‖d‖² / 2)          laplace  k = Π_c 1 / (1 + d_c²)
    """
    check_law(law)
    columns = (second / scale).T.contiguous()
    total = first.new_zeros(())
    for block in (first / scale).split(_block_rows(first, len(second))):
        x, y, z = ((block[:, c, None] - columns[c]).square() for c in range(3))
        if law == "gaussian":
            # Past e⁻⁶⁰ nothing is added, and denormal numbers would slow the sum many times over.
            total = total + torch.exp((x + y + z).clamp(max=120) * -0.5).sum()
        else:
            total = total + ((1 + x) * (1 + y) * (1 + z)).reciprocal().sum()
    return total / (len(first) * len(second))


def exact_mmd2(source: Tensor, target: Tensor, scale: float, law: Law = "gaussian") -> Tensor:
    """The biased MMD², mean k(X, X) − 2 mean k(X, Y) + mean k(Y, Y), at a cost of O((N + M)²).

    It is the expectation, over frequencies, of the squared distance between the two embeddings.
    """
    within = kernel_mean(source, source, scale, law) + kernel_mean(target, target, scale, law)
    return within - 2 * kernel_mean(source, target, scale, law)


def _trigonometric_sums(points: Tensor, factors: Tensor, frequencies: Tensor) -> tuple[Tensor, Tensor]:
    """Σᵢ fᵢ sin(wₖ·pᵢ) and Σᵢ fᵢ cos(wₖ·pᵢ) for each row f of `factors` (F, N). Both have shape (F, D)."""
    rows, columns = _block_rows(points, len(frequencies)), frequencies.T.contiguous()
    sines = cosines = points.new_zeros(len(factors), len(frequencies))
    for block, block_factors in zip(points.split(rows), factors.split(rows, dim=1), strict=True):
        phases = block @ columns
        sines = torch.addmm(sines, block_factors, phases.sin())
        cosines = torch.addmm(cosines, block_factors, phases.cos())
    return sines, cosines


def _block_rows(points: Tensor, columns: int) -> int:
    return max(1, _BLOCK.get(points.device.type, _ACCELERATOR_BLOCK) // columns)
