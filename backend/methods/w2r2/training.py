"""Train a model on a labelled source and an unlabelled target. Nothing here takes a target label."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from backend.errors import InputError
from backend.methods.w2r2.adam import Adam
from backend.methods.w2r2.baselines import SourceOnly
from backend.methods.w2r2.batch import Batch, Loss, Method, losses_of
from backend.methods.w2r2.method import W2R2

_MOST_GROWTH = 1000  # Outputs that grow this many times over have diverged.
_ROWS_AT_ONCE = 1024


class DivergenceError(InputError):
    """Training blew up. The message names the setting to lower."""


@dataclass(frozen=True)
class Schedule:
    pretraining_steps: int = 300  # on the source alone
    steps: int = 300
    batch_size: int = 64  # from each domain
    learning_rate: float = 3e-3  # Adam's. It falls to 0 over the second half of each phase.
    loss: Loss = "hinge"
    # None takes one Adam step on the whole objective. A number gives the authors' two steps: Adam on
    # the source loss, then plain SGD at this rate on the alignment term.
    alignment_rate: float | None = None

    def __post_init__(self) -> None:
        for name, least in (("pretraining_steps", 0), ("steps", 0), ("batch_size", 2)):
            if getattr(self, name) < least:
                raise InputError(f"{name} is {getattr(self, name)}. Use {least} or more.")
        for name in ("learning_rate", "alignment_rate"):
            if (rate := getattr(self, name)) is not None and not 0 < rate < math.inf:
                raise InputError(f"{name} is {rate}. Give a number above 0, such as 0.001.")
        if self.loss not in get_args(Loss):
            raise InputError(f"loss is {self.loss!r}. Choose one of: {', '.join(get_args(Loss))}.")

    def pretraining(self) -> "Schedule":
        return replace(self, steps=self.pretraining_steps)


class Trainer:
    """One method, a step at a time, on its own copy of the model. Equal seeds give equal minibatches."""

    def __init__(
        self,
        model: nn.Module,
        source_inputs: ArrayLike,
        source_labels: ArrayLike,
        target_inputs: ArrayLike,
        method: Method,
        schedule: Schedule,
        seed: int = 0,
    ) -> None:
        self.model, self.method, self.schedule, self.steps_done = copy.deepcopy(model), method, schedule, 0
        self._source = _as_inputs(model, source_inputs, "source_inputs")
        self._target = _as_inputs(model, target_inputs, "target_inputs")
        if self._source.shape[1:] != self._target.shape[1:]:
            raise InputError(
                f"A source point has shape {tuple(self._source.shape[1:])} and a target point "
                f"{tuple(self._target.shape[1:])}. Give both domains the same features."
            )
        self._rng = np.random.default_rng(seed)
        outputs, features = _first_forward(self.model.eval(), self._source[: schedule.batch_size])
        self._labels = _as_labels(source_labels, len(self._source), outputs)
        self._largest_output = _MOST_GROWTH * max(1.0, float(outputs.abs().max()))
        with seeded(seed):
            critic = method.critic(features.shape[1])
        self._critic = None if critic is None else critic.to(features)
        trained = [*self.model.parameters(), *(self._critic.parameters() if self._critic else ())]
        self._adam = Adam(trained)
        self.model.zero_grad()

    @torch.enable_grad()
    def step(self) -> None:
        source, target = (
            self._rng.choice(len(inputs), min(len(inputs), self.schedule.batch_size), replace=False)
            for inputs in (self._source, self._target)
        )
        self.model.train()
        with seeded(int(self._rng.integers(2**62))):
            if isinstance(self.method, SourceOnly):
                self._descend(self._batch(source, target[:0]).source_losses.mean())
            elif self.schedule.alignment_rate is None:
                batch = self._batch(source, target)
                risk = self.method.source_weight * batch.source_losses.mean()
                self._descend(risk + self.method.alignment(batch, self._critic))
            else:
                self._descend(
                    self.method.source_weight * self._batch(source, target[:0]).source_losses.mean()
                )
                self.method.alignment(self._batch(source, target), self._critic).backward()
                for parameter in self.model.parameters():
                    if parameter.grad is not None:
                        parameter.data -= self._fade * self.schedule.alignment_rate * parameter.grad
                        parameter.grad = None
                self._adam.step(self._fade * self.schedule.learning_rate)  # the critic alone
        self.steps_done += 1

    def run(self) -> nn.Module:
        """Take the remaining steps, and return the model in evaluation mode."""
        while self.steps_done < self.schedule.steps:
            self.step()
        return self.model.eval()

    @property
    def _fade(self) -> float:
        """At a constant rate, target accuracy swings by many points from one step to the next."""
        return float(np.clip(2 - 2 * self.steps_done / max(1, self.schedule.steps), 0, 1))

    def _descend(self, objective: Tensor) -> None:
        objective.backward()
        self._adam.step(self._fade * self.schedule.learning_rate)

    def _batch(self, source: np.ndarray, target: np.ndarray) -> Batch:
        outputs, features = _forward(self.model, torch.cat([self._source[source], self._target[target]]))
        if not outputs.detach().abs().max() < self._largest_output:
            two_steps = self.schedule.alignment_rate is not None and not isinstance(self.method, SourceOnly)
            name = (
                "Training on the source"
                if isinstance(self.method, SourceOnly)
                else type(self.method).__name__
            )
            lower = min(1e-3, self.schedule.learning_rate / 10)
            raise DivergenceError(
                f"{name} diverged in step {self.steps_done + 1}. "
                f"Set learning_rate {'and alignment_rate ' * two_steps}lower, such as {lower:g}."
            )
        m, labels = len(source), self._labels[source]
        losses = losses_of(outputs[:m], labels, self.schedule.loss)
        progress = self.steps_done / max(1, self.schedule.steps)
        return Batch(outputs[:m], outputs[m:], features[:m], features[m:], labels, losses, progress)


def adapt(
    model: nn.Module,
    source_inputs: ArrayLike,
    source_labels: ArrayLike,
    target_inputs: ArrayLike,
    method: Method = W2R2(),  # noqa: B008 (it is frozen)
    schedule: Schedule = Schedule(),
    seed: int = 0,
) -> nn.Module:
    """Pretrain a copy of `model` on the source, adapt it to the target, and return it.

    Args:
        model: Maps inputs of shape (points, ...) to scores of shape (points, classes).
        source_labels: Class numbers from 0, of shape (source points,).
    """
    data = (source_inputs, source_labels, target_inputs)
    pretrained = Trainer(model, *data, SourceOnly(), schedule.pretraining(), seed).run()
    return Trainer(pretrained, *data, method, schedule, seed + 1).run()


def outputs_of(model: nn.Module, inputs: ArrayLike) -> np.ndarray:
    """The model's scores in evaluation mode, of shape (points, classes). Each layer keeps its mode."""
    modes = [(layer, layer.training) for layer in model.modules()]
    try:
        with torch.no_grad():
            parts = [model.eval()(part) for part in _as_inputs(model, inputs, "inputs").split(_ROWS_AT_ONCE)]
    finally:
        for layer, training in modes:
            layer.training = training
    return torch.cat(parts).cpu().double().numpy()


def mlp(features: int, classes: int, hidden: int = 128, seed: int = 0) -> nn.Module:
    """Two hidden layers with ReLU, or a linear model if `hidden` is 0."""
    with seeded(seed):
        if hidden == 0:
            return nn.Linear(features, classes)
        body = (nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        return nn.Sequential(*body, nn.Linear(hidden, classes))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers draw from torch's global generator. Seed it on the CPU, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@torch.no_grad()
def _first_forward(model: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Where a model that does not fit the data first shows it."""
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError("All of the model's parameters are frozen. Call requires_grad_() on those to adapt.")
    try:
        return _forward(model, inputs)
    except (RuntimeError, IndexError) as error:
        raise InputError(
            f"The model fails on inputs of shape {tuple(inputs.shape)}: {error}. "
            "Give it inputs of the shape that it expects, or a smaller batch_size if memory ran out."
        ) from error


def _forward(model: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The outputs, and what entered the last linear layer. With no such layer, the outputs serve as both."""
    entered: list[Tensor] = []
    hooks = [
        layer.register_forward_pre_hook(lambda _, arguments: entered.extend(arguments[:1]))
        for layer in model.modules()
        if isinstance(layer, nn.Linear)
    ]
    try:
        outputs = model(inputs)
    finally:
        for hook in hooks:
            hook.remove()
    if not isinstance(outputs, Tensor) or outputs.ndim != 2:
        raise InputError(
            "The model must return one tensor of shape (points, classes). Wrap it so that it does."
        )
    features = entered[-1].flatten(1) if entered and len(entered[-1]) == len(inputs) else outputs
    precision = torch.promote_types(outputs.dtype, torch.float32)  # Distances need more than half precision.
    return outputs.to(precision), features.to(precision)


def _as_inputs(model: nn.Module, values: ArrayLike, name: str) -> Tensor:
    """On the model's device. Floats take its precision, and integers stay integers, for an embedding."""
    weight = next(model.parameters(), None)
    if weight is None:
        raise InputError("The model has no parameters. Give one that can be trained.")
    try:
        inputs = (
            values.detach()
            if isinstance(values, Tensor)
            else torch.from_numpy(np.require(values, None, ["C", "W"]))
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not an array of numbers. Give equally long rows, with no text."
        ) from error
    embeds = not inputs.is_floating_point() and any(isinstance(m, nn.Embedding) for m in model.modules())
    inputs = inputs.to(weight.device, None if embeds else weight.dtype)
    if inputs.ndim < 2 or len(inputs) == 0 or not inputs.isfinite().all():
        raise InputError(
            f"{name} has shape {tuple(inputs.shape)}. Give one or more points, as rows of finite numbers."
        )
    return inputs


def _as_labels(values: ArrayLike, points: int, outputs: Tensor) -> Tensor:
    labels = np.asarray(values.cpu() if isinstance(values, Tensor) else values)
    classes = outputs.shape[1]
    if labels.shape != (points,) or not np.isin(labels, np.arange(classes)).all():
        raise InputError(
            f"source_labels must be {points:,} class numbers from 0 to {classes - 1}, since there are "
            f"{points:,} source points and the model has {classes} outputs."
        )
    return torch.from_numpy(labels.astype(np.int64)).to(outputs.device)
