"""The reference subspace: incremental PCA (Ross, Lim, Lin and Yang, 2008) on the reliable samples."""

import math

import torch
from torch import Tensor

from backend.errors import InputError

ROWS_PER_FIT = 32


class Subspace:
    """Gives the components of scikit-learn's `IncrementalPCA`, without leaving torch or the GPU."""

    def __init__(self, components: int) -> None:
        self.components = components
        self.basis: Tensor | None = None  # U: (dimensions, components), orthonormal
        self._waiting: list[Tensor] = []
        self._seen = 0

    def add(self, rows: Tensor) -> None:
        """Hold `rows` (n, dimensions) back until there are 32, or for the first fit as many as components."""
        if not 1 <= self.components <= rows.shape[1]:
            raise InputError(
                f"components is {self.components}, and the space has {rows.shape[1]} dimensions. "
                f"Choose from 1 to {rows.shape[1] - 1}."
            )
        self._waiting.append(rows.detach())
        if sum(map(len, self._waiting)) >= max(ROWS_PER_FIT, 0 if self._seen else self.components):
            self._fit(torch.cat(self._waiting))
            self._waiting.clear()

    def residual(self, rows: Tensor) -> Tensor | None:
        """r = ‖z − U Uᵀ z‖₂ for each row z, which is not centred. None before the first fit."""
        if self.basis is None:
            return None
        return torch.linalg.vector_norm(rows - rows @ self.basis @ self.basis.T, dim=1)

    def _fit(self, rows: Tensor) -> None:
        """The SVD of [S Uᵀ; rows − m; √(n k / (n + k)) (μ − m)], for n old rows of mean μ, k new of m."""
        mean, total = rows.mean(0), self._seen + len(rows)
        stacked = rows - mean
        if self.basis is not None:
            gap = self._mean - mean
            shift = math.sqrt(self._seen * len(rows) / total) * gap
            stacked = torch.cat([self._scales[:, None] * self.basis.T, stacked, shift[None]])
            mean = mean + gap * (self._seen / total)
        _, scales, directions = torch.linalg.svd(stacked, full_matrices=False)
        self._mean: Tensor = mean
        self._scales: Tensor = scales[: self.components]
        self.basis, self._seen = directions[: self.components].T, total
