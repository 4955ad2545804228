"""What the methods share: a private copy of the model, in which only normalisation layers learn."""

import copy
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from backend.errors import InputError

NORMS = (_BatchNorm, nn.GroupNorm, nn.LayerNorm, nn.RMSNorm)
MOMENTUM = 0.9
RUNAWAY = 100  # A model has diverged once a parameter is this many times the largest that it began with.


class DivergenceError(InputError):
    """Adaptation has blown the model up."""


@dataclass(frozen=True)
class Step:
    """What a method made of one batch. All of it dates from before the update, and has no gradient."""

    logits: Tensor  # (batch, classes)
    trusted: Tensor  # (batch,) bool: the samples that passed the method's filter
    # SaTeen alone gives the rest.
    disrupted: Tensor | None = None  # the copies, shaped like the batch
    disrupted_logits: Tensor | None = None  # (batch, classes)
    discrepancy: Tensor | None = None  # (batch,) D
    residual: Tensor | None = None  # (batch,) distance from the subspace, once there is one


def entropy(logits: Tensor) -> Tensor:
    """H = −Σ_c p_c log p_c with p = softmax(logits): (batch, classes) → (batch,)."""
    log_p = logits.log_softmax(1)
    return -(log_p.exp() * log_p).sum(1)


def nats(share: float, logits: Tensor) -> float:
    """A threshold given as a share of the largest entropy, ln C."""
    return share * math.log(logits.shape[1])


@dataclass(eq=False)
class Adapter:
    """Call it on each unlabelled batch in turn. It predicts, and then learns from that batch.

    Args:
        model: Maps a batch to logits (batch, classes), or to an object with `.logits`. It is never
            changed: `self.model` becomes a copy that shares every weight that does not learn.
        learning_rate: Of SGD with momentum 0.9.
        frozen: Names of submodules whose normalisation layers do not learn, such as "layer4".
        seed: For the disrupted copies.
    """

    model: nn.Module = field(repr=False)
    _: KW_ONLY
    learning_rate: float = 2.5e-4
    frozen: Sequence[str] = ()
    seed: int = 0

    learns = True
    uses_batch_statistics = True

    def __post_init__(self) -> None:
        if not 0 <= self.learning_rate < math.inf:
            raise InputError(f"learning_rate is {self.learning_rate}. Give 0 or more, such as 0.001.")
        layers = _learning_layers(self.model, self.frozen) if self.learns else []
        self.model = _sharing_copy(self.model)
        self.parameters: list[nn.Parameter] = []
        for layer in map(self.model.get_submodule, layers):
            for name, shared in list(layer.named_parameters(recurse=False)):
                self.parameters.append(nn.Parameter(shared.detach().clone()))
                setattr(layer, name, self.parameters[-1])
        for layer in self.model.modules():
            if self.uses_batch_statistics and isinstance(layer, _BatchNorm):
                layer.track_running_stats, layer.running_mean, layer.running_var = False, None, None
        self._initial = [parameter.detach().clone() for parameter in self.parameters]
        self._bound = RUNAWAY * max(1.0, _largest(self._initial)) if self.learns else math.inf
        self._generator = torch.Generator().manual_seed(self.seed)
        self.reset()

    def reset(self) -> None:
        """Return to the source model, and forget the stream."""
        self.updates = 0
        self._restore()

    def __call__(self, batch: Tensor | np.ndarray) -> Step:
        with torch.set_grad_enabled(self.learns):
            return self._adapt(self._on_device(batch))

    def predict(self, batch: Tensor | np.ndarray) -> Tensor:
        """The present model's logits (batch, classes), with no update."""
        with torch.no_grad():
            return self._forward(self._on_device(batch))

    def _adapt(self, batch: Tensor) -> Step:
        logits = self._forward(batch)
        return Step(logits, torch.zeros(len(logits), dtype=torch.bool, device=logits.device))

    def _on_device(self, batch: Tensor | np.ndarray) -> Tensor:
        batch = torch.as_tensor(batch).detach()
        if not batch.is_floating_point() or batch.ndim < 2 or not len(batch):
            raise InputError(
                f"The batch is {batch.dtype} of shape {tuple(batch.shape)}. "
                "Give one or more samples, in floating point and scaled as the model expects."
            )
        if not batch.sum().isfinite():
            raise InputError("The batch holds NaN or infinite values. Remove those samples.")
        return batch.to(next(self.model.parameters(), batch))

    def _forward(self, batch: Tensor) -> Tensor:
        try:
            output = self.model(batch)
        except torch.OutOfMemoryError:
            raise InputError(f"A batch of {len(batch)} does not fit in memory. Lower batch_size.") from None
        except (RuntimeError, ValueError) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"The model cannot take a batch of shape {tuple(batch.shape)}: {cause}. "
                "Give samples of the shape that it was trained on, and for BatchNorm several at a time."
            ) from error
        logits = getattr(output, "logits", output)
        if not isinstance(logits, Tensor) or logits.ndim != 2 or logits.shape[1] < 2:
            raise InputError(
                "The model must return logits of shape (batch, classes), with 2 classes or more."
            )
        if not logits.isfinite().all():
            if self.updates:
                raise self._diverged()
            raise InputError("The model gives NaN or infinite logits before any update. Check its weights.")
        return logits.float()

    def _gradients(self, loss: Tensor) -> Sequence[Tensor]:
        return torch.autograd.grad(loss, self.parameters, materialize_grads=True)

    def _descend(self, gradients: Sequence[Tensor]) -> None:
        """v ← 0.9 v + g and θ ← θ − η v. `torch.optim.SGD` would first import the compiler, slowly."""
        with torch.no_grad():
            for parameter, velocity, gradient in zip(
                self.parameters, self._velocities, gradients, strict=True
            ):
                parameter.sub_(velocity.mul_(MOMENTUM).add_(gradient), alpha=self.learning_rate)
            self.updates += 1
            if not _largest(self.parameters) < self._bound:
                raise self._diverged()

    def _diverged(self) -> DivergenceError:
        return DivergenceError(
            f"{type(self).__name__} diverged after {self.updates} update(s). "
            f"Set learning_rate well below {self.learning_rate:g}."
        )

    def _restore(self) -> None:
        self._assign(self._initial)
        self._velocities = [torch.zeros_like(value) for value in self._initial]

    def _assign(self, values: Sequence[Tensor]) -> None:
        with torch.no_grad():
            for parameter, value in zip(self.parameters, values, strict=True):
                parameter.copy_(value)


def _largest(tensors: Sequence[Tensor]) -> float:
    return float(torch.cat([tensor.flatten() for tensor in tensors]).abs().max())


def _learning_layers(model: nn.Module, frozen: Sequence[str]) -> list[str]:
    modules = dict(model.named_modules())
    if unknown := [name for name in frozen if name not in modules]:
        raise InputError(
            f"frozen names {unknown[0]!r}, which is no submodule. List names from named_modules()."
        )
    layers = [
        name
        for name, layer in modules.items()
        if isinstance(layer, NORMS)
        and layer.weight is not None
        and not any(f"{name}.".startswith(f"{prefix}.") for prefix in frozen)
    ]
    if not layers:
        raise InputError(
            "The model has nothing to adapt. It needs a BatchNorm, GroupNorm, LayerNorm or RMSNorm layer "
            "that has a scale and is not in frozen."
        )
    return layers


def _sharing_copy(model: nn.Module) -> nn.Module:
    """New modules around the same parameters, so that seven methods cost the memory of one model.

    Buffers are copied, since a forward pass may write to them.
    """
    shared = {id(parameter): nn.Parameter(parameter.detach(), False) for parameter in model.parameters()}
    return copy.deepcopy(model, shared).eval()
