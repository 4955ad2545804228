"""Batches of rigid poses (B, 4, 4) in torch, with gradients that stay finite."""

import torch
from torch import Tensor


def join(rotation: Tensor, shift: Tensor) -> Tensor:
    """[[R, t], [0, 1]] from R (B, 3, 3) and t (B, 3)."""
    bottom = rotation.new_tensor([0, 0, 0, 1]).expand(len(rotation), 1, 4)
    return torch.cat([torch.cat([rotation, shift[..., None]], dim=2), bottom], dim=1)


def move(pose: Tensor, points: Tensor) -> Tensor:
    """R x + t, for points (B, N, 3)."""
    return points @ pose[:, :3, :3].mT + pose[:, None, :3, 3]


def skew(vectors: Tensor) -> Tensor:
    """[v]ₓ, shape (..., 3, 3), for v (..., 3)."""
    x, y, z = vectors.unbind(-1)
    zero = torch.zeros_like(x)
    return torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], dim=-1).unflatten(-1, (3, 3))


def exponential(turn: Tensor) -> Tensor:
    """exp([ω]ₓ) = I + sin α / α · [ω]ₓ + (1 − cos α) / α² · [ω]ₓ², with α = ‖ω‖, for ω (B, 3)."""
    alpha, cross = (turn.square().sum(dim=1) + 1e-20).sqrt()[:, None, None], skew(turn)
    second = 0.5 * torch.sinc(alpha / (2 * torch.pi)).square()
    return torch.eye(3).to(turn) + torch.sinc(alpha / torch.pi) * cross + second * cross @ cross


def angle(rotation: Tensor) -> Tensor:
    """arccos((tr R − 1) / 2) in radians, shape (B,). As an arctangent, it needs no clamp at 0 and π."""
    sine = (_axial(rotation).square().sum(dim=1) + 1e-12).sqrt()
    return torch.atan2(sine, _trace(rotation) - 1)


def pose_distance(pose: Tensor, other: Tensor) -> Tensor:
    """The paper's loss, angle(RᵀR′) + ‖t − t′‖², shape (B,)."""
    turn = angle(pose[:, :3, :3].mT @ other[:, :3, :3])
    return turn + (pose[:, :3, 3] - other[:, :3, 3]).square().sum(dim=1)


def nearest_rotation(matrix: Tensor) -> Tensor:
    """argmax tr(RᵀM) over rotations, for M (B, 3, 3).

    The SVD's own gradient is infinite where two singular values meet. With A = RᵀM, the maximum's is
    dR = R [ω]ₓ with ω = (tr A · I − A)⁻¹ axial(dA), which a small ridge keeps finite.
    """
    with torch.no_grad():
        left, values, right = torch.linalg.svd(matrix)
        left[:, :, 2] *= torch.linalg.det(left @ right).sign()[:, None]
        rotation = left @ right
    if not matrix.requires_grad:
        return rotation
    aligned = rotation.mT @ matrix
    fixed = aligned.detach()
    diagonal = _trace(fixed) + 1e-2 * values[:, 0] + 1e-12
    curvature = diagonal[:, None, None] * torch.eye(3).to(matrix) - fixed
    return rotation + rotation @ skew(torch.linalg.solve(curvature, _axial(aligned - fixed)))


def fit_pose(source: Tensor, target: Tensor, weights: Tensor, *, refits: int = 2) -> Tensor:
    """argmin Σₖ wₖ (‖R xₖ + t − yₖ‖² + Σᵥ ‖R uₖᵥ − u′ₖᵥ‖²). Each refit fades the pairs that fit badly.

    Args:
        source: Shape (B, K, 1 + V, 3): a place xₖ, then V directions uₖᵥ, which turn but do not shift.
        target: Likewise, the yₖ and u′ₖᵥ.
        weights: The wₖ, shape (B, K).
    """
    x, y = source[:, :, 0], target[:, :, 0]
    directions = source[:, :, 1:].flatten(1, 2), target[:, :, 1:].flatten(1, 2)

    def fit(weights: Tensor) -> Tensor:
        share = (weights / weights.sum(dim=1, keepdim=True))[..., None]
        x_mean, y_mean = (share * x).sum(dim=1), (share * y).sum(dim=1)
        moment = (share * (y - y_mean[:, None])).mT @ (x - x_mean[:, None])
        moment = moment + (share.repeat_interleave(source.shape[2] - 1, 1) * directions[1]).mT @ directions[0]
        rotation = nearest_rotation(moment)
        return join(rotation, y_mean - (rotation @ x_mean[..., None])[..., 0])

    weights, fade = weights + 1e-9, torch.ones_like(weights)
    with torch.no_grad():
        for _ in range(refits):
            fade = (1 + (move(fit(weights * fade), x) - y).square().sum(dim=2) / 0.25) ** -2
    return fit(weights * fade)


def _trace(matrix: Tensor) -> Tensor:
    return matrix.diagonal(dim1=1, dim2=2).sum(dim=1)


def _axial(matrix: Tensor) -> Tensor:
    """The v with [v]ₓ = M − Mᵀ."""
    odd = matrix - matrix.mT
    return torch.stack([odd[:, 2, 1], odd[:, 0, 2], odd[:, 1, 0]], dim=1)
