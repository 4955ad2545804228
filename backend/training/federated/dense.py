"""The fast engine for stacks of `Linear` layers and activations: batched matrix products, no autograd.

Activations have shape (clients, units, batch). With the batch last, the narrow output layer and its
softmax vectorise well, and each weight update is one in-place `baddbmm`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from backend.training.federated.data import ClientRows
from backend.training.federated.engines import LocalRule, LoopEngine
from backend.training.federated.network import ROWS_PER_PASS, Network, State


class Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    backward: Callable[[Tensor, Tensor], Tensor]  # (gradient at the output, output) → gradient at the input


ACTIVATIONS: dict[type[nn.Module], Activation] = {
    nn.ReLU: Activation(torch.relu_, lambda error, out: torch.ops.aten.threshold_backward(error, out, 0)),
    nn.Tanh: Activation(torch.tanh_, lambda error, out: error * (1 - out * out)),
    nn.Sigmoid: Activation(torch.sigmoid_, lambda error, out: error * out * (1 - out)),
}


class Layer(NamedTuple):
    """A `Linear` layer, by the names of its tensors, and the activation after it."""

    weight: str
    bias: str | None
    activation: Activation | None = None


def dense_layers(network: Network, inputs: Tensor) -> list[Layer] | None:
    """The network as a list of layers, or None if it does anything that this engine would miss."""
    layers: list[Layer] = []
    flat = inputs.ndim == 2
    for name, module in network.module.named_modules(remove_duplicate=False):
        hooks = (module._forward_hooks, module._forward_pre_hooks, module._backward_hooks)
        if any(hooks) or module._backward_pre_hooks or "forward" in vars(module):
            return None
        kind, prefix = type(module), f"{name}." if name else ""  # Exact types: a subclass may differ.
        if kind is nn.Linear and flat:
            layers.append(Layer(f"{prefix}weight", None if module.bias is None else f"{prefix}bias"))
        elif kind in ACTIVATIONS and layers and layers[-1].activation is None:
            layers[-1] = layers[-1]._replace(activation=ACTIVATIONS[kind])
        elif kind is nn.Flatten and (module.start_dim, module.end_dim) == (1, -1):
            flat = True
        elif kind not in (nn.Sequential, nn.Identity):
            return None
    used = [name for layer in layers for name in (layer.weight, layer.bias) if name]
    return layers if used == list(network.trainable) else None  # Otherwise some are frozen or tied.


class DenseEngine(LoopEngine):
    name = "dense"

    def __init__(self, network: Network, layers: list[Layer]) -> None:
        super().__init__(network)
        self.layers = layers

    def train(self, starts: State, rows: ClientRows, batches: Tensor, rule: LocalRule) -> State:
        stacks = self._stacks(starts.parameters)
        shifts = {} if rule.shift is None else self._stacks(rule.shift[None])
        velocities = {name: torch.zeros_like(stack) for name, stack in stacks.items() if rule.momentum}
        rate = rule.rate / batches.shape[2]
        for batch in batches:
            inputs, targets = _gather(rows, batch)
            values = self._forward(stacks, inputs)
            error = _loss_gradient(values[-1], targets)
            if rule.scale is not None:
                error *= rule.scale(_losses(values[-1], targets).mean(1))[:, None, None]
            for depth, layer in reversed(list(enumerate(self.layers))):
                if layer.activation:
                    error = layer.activation.backward(error, values[depth + 1])
                weight = stacks[layer.weight]
                below = weight.mT.bmm(error) if depth else error
                if rule.momentum:
                    velocity = velocities[layer.weight].baddbmm_(error, values[depth].mT, beta=rule.momentum)
                    weight.sub_(velocity, alpha=rate)
                else:
                    weight.baddbmm_(error, values[depth].mT, alpha=-rate)
                if layer.bias:
                    step = error.sum(2, keepdim=True)
                    if rule.momentum:
                        step = velocities[layer.bias] = step.add_(velocities[layer.bias], alpha=rule.momentum)
                    stacks[layer.bias].sub_(step, alpha=rate)
                error = below
            for name, shift in shifts.items():
                stacks[name].add_(shift)
        return State(torch.cat([stack.flatten(1) for stack in stacks.values()], dim=1), starts.buffers)

    def own_losses(self, models: State, rows: ClientRows) -> Tensor:
        # Cut the clients into blocks of about the mean size. However unequal the clients are,
        # that pads the rows by at most 1.25 times their number.
        width = min(int(rows.sizes.max()), math.ceil(1.25 * len(rows.inputs) / len(rows.sizes)))
        firsts = (rows.positions % width == 0).nonzero().flatten()
        owners = rows.owners[firsts]
        blocks = firsts[:, None] + torch.arange(width)
        real = blocks < (rows.starts + rows.sizes)[owners, None]
        stacks = self._stacks(models.parameters[owners])
        losses = []
        for part in (blocks * real).to(rows.inputs.device).split(max(1, ROWS_PER_PASS // len(blocks)), dim=1):
            inputs, targets = _gather(rows, part)
            losses.append(_losses(self._forward(stacks, inputs)[-1], targets))
        return rows.client_means(torch.cat(losses, dim=1).cpu()[real])

    def _stacks(self, parameters: Tensor) -> dict[str, Tensor]:
        """Writable weights (clients, out, in) and biases (clients, out, 1)."""
        return {
            name: torch.atleast_3d(stack).clone(memory_format=torch.contiguous_format)
            for name, stack in self.network.split(parameters).items()
        }

    def _forward(self, stacks: dict[str, Tensor], inputs: Tensor) -> list[Tensor]:
        """The inputs, then each layer's output."""
        values = [inputs]
        for layer in self.layers:
            value = stacks[layer.weight].bmm(values[-1])
            if layer.bias:
                value += stacks[layer.bias]
            values.append(layer.activation.forward(value) if layer.activation else value)
        return values


def _gather(rows: ClientRows, batch: Tensor) -> tuple[Tensor, Tensor]:
    """Row numbers (clients, batch) → inputs and targets, each (clients, units, batch)."""
    numbers = batch.flatten()
    inputs, targets = rows.inputs.index_select(0, numbers), rows.targets.index_select(0, numbers)
    return inputs.reshape(*batch.shape, -1).mT, targets.reshape(*batch.shape, -1).mT


def _losses(outputs: Tensor, targets: Tensor) -> Tensor:
    """Each row's loss, shape (clients, batch)."""
    if targets.is_floating_point():
        return (outputs - targets).square().mean(1)
    return -outputs.log_softmax(1).gather(1, targets)[:, 0]


def _loss_gradient(outputs: Tensor, targets: Tensor) -> Tensor:
    """∂loss/∂outputs per row:  2 (output − target) / outputs,  or  softmax(output) − onehot(target)."""
    if targets.is_floating_point():
        return (outputs - targets).mul_(2 / outputs.shape[1])
    return outputs.softmax(1).scatter_add_(1, targets, outputs.new_full(targets.shape, -1))
