"""The default model, and how any model is given data and read."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from backend.errors import InputError

_ROWS_AT_ONCE = 1024


def outputs_of(model: nn.Module, inputs: ArrayLike) -> np.ndarray:
    """The model's scores in evaluation mode, of shape (points, classes). Each layer keeps its mode."""
    modes = [(layer, layer.training) for layer in model.modules()]
    try:
        with torch.no_grad():
            parts = [model.eval()(part) for part in as_inputs(model, inputs, "inputs").split(_ROWS_AT_ONCE)]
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
def first_forward(model: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Where a model that does not fit the data first shows it."""
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError("All of the model's parameters are frozen. Call requires_grad_() on those to adapt.")
    try:
        return forward(model, inputs)
    except (RuntimeError, IndexError) as error:
        raise InputError(
            f"The model fails on inputs of shape {tuple(inputs.shape)}: {error}. "
            "Give it inputs of the shape that it expects, or a smaller batch_size if memory ran out."
        ) from error


def forward(model: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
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


def as_inputs(model: nn.Module, values: ArrayLike, name: str) -> Tensor:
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


def as_labels(values: ArrayLike, points: int, outputs: Tensor) -> Tensor:
    labels = np.asarray(values.cpu() if isinstance(values, Tensor) else values)
    classes = outputs.shape[1]
    if labels.shape != (points,) or not np.isin(labels, np.arange(classes)).all():
        raise InputError(
            f"source_labels must be {points:,} class numbers from 0 to {classes - 1}, since there are "
            f"{points:,} source points and the model has {classes} outputs."
        )
    return torch.from_numpy(labels.astype(np.int64)).to(outputs.device)
