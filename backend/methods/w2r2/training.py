"""Train a model on a labelled source and an unlabelled target. Nothing here takes a target label."""

import copy
import math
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
from backend.methods.w2r2.models import as_inputs, as_labels, first_forward, forward, seeded

_MOST_GROWTH = 1000  # Outputs that grow this many times over have diverged.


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
        self._source = as_inputs(model, source_inputs, "source_inputs")
        self._target = as_inputs(model, target_inputs, "target_inputs")
        if self._source.shape[1:] != self._target.shape[1:]:
            raise InputError(
                f"A source point has shape {tuple(self._source.shape[1:])} and a target point "
                f"{tuple(self._target.shape[1:])}. Give both domains the same features."
            )
        self._rng = np.random.default_rng(seed)
        outputs, features = first_forward(self.model.eval(), self._source[: schedule.batch_size])
        self._labels = as_labels(source_labels, len(self._source), outputs)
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
        outputs, features = forward(self.model, torch.cat([self._source[source], self._target[target]]))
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
