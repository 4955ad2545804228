"""Local SGD on many clients, for any module: one client at a time, or all at once with `vmap`."""

import copy
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.func import functional_call, vmap

from backend.training.federated.data import ClientRows
from backend.training.federated.network import Network, State, row_losses


@dataclass(frozen=True)
class LocalRule:
    """One local step:  y ← y − rate · scale(ℓ) · ∇ℓ(y) + shift,  where ℓ is the minibatch's mean loss.

    With a momentum μ, the scaled gradient g is replaced by v ← μ v + g, and v starts each round at 0.
    """

    rate: float
    shift: Tensor | None = None  # (parameters,) the same for every client and step
    scale: Callable[[Tensor], Tensor] | None = None  # elementwise
    momentum: float = 0.0


class LoopEngine:
    """The plain loop. It runs every module, and the stacked engines are tested and timed against it."""

    name = "loop"

    def __init__(self, network: Network) -> None:
        self.network = network

    def train(self, starts: State, rows: ClientRows, batches: Tensor, rule: LocalRule) -> State:
        """Train a stack of models. `batches` holds row numbers, shape (steps, clients, batch)."""
        ends = [
            self._train_one(starts.client(client), rows, batches[:, client], rule)
            for client in range(batches.shape[1])
        ]
        buffers = {name: torch.stack([end.buffers[name] for end in ends]) for name in starts.buffers}
        return State(torch.stack([end.parameters for end in ends]), buffers)

    def own_losses(self, models: State, rows: ClientRows) -> Tensor:
        """F_i(y_i), each client's mean loss under its own model. Shape (clients,)."""
        inputs = rows.inputs.split(rows.sizes.tolist())
        outputs = [self.network.outputs(models.client(client), x) for client, x in enumerate(inputs)]
        return rows.client_means(row_losses(torch.cat(outputs), rows.targets))

    @torch.enable_grad()
    def _train_one(self, start: State, rows: ClientRows, batches: Tensor, rule: LocalRule) -> State:
        module, parameters = self.network.load(start, training=True), self.network.trainable
        velocities: dict[str, Tensor] = {}
        for batch in batches:
            loss = row_losses(module(rows.inputs[batch]), rows.targets[batch]).mean()
            self._descend(parameters, velocities, loss, rule)
        return self.network.read()

    def _descend(
        self, parameters: Mapping[str, Tensor], velocities: dict[str, Tensor], losses: Tensor, rule: LocalRule
    ) -> None:
        """Apply the rule in place, to one model with one loss or to a stack with one loss each."""
        if rule.scale is not None:
            losses = losses * rule.scale(losses.detach())
        gradients = torch.autograd.grad(losses.sum(), list(parameters.values()), materialize_grads=True)
        with torch.no_grad():
            for (name, parameter), gradient in zip(parameters.items(), gradients, strict=True):
                if rule.momentum:
                    gradient = velocities[name] = gradient + rule.momentum * velocities.get(name, 0)
                parameter.sub_(gradient, alpha=rule.rate)
            if rule.shift is not None:
                for name, shift in self.network.split(rule.shift).items():
                    parameters[name].add_(shift)


class VmapEngine(LoopEngine):
    """All clients in one call, for any module that `torch.func.vmap` can trace."""

    name = "vmap"

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        # Tracing can leave batched tensors behind in a module, as it does in a layer that is used twice.
        self._traced = copy.deepcopy(network.module).train()

    @torch.enable_grad()
    def train(self, starts: State, rows: ClientRows, batches: Tensor, rule: LocalRule) -> State:
        parameters = {
            name: stack.clone(memory_format=torch.contiguous_format).requires_grad_()
            for name, stack in self.network.split(starts.parameters).items()
        }
        buffers = {name: stack.clone() for name, stack in starts.buffers.items()}
        velocities: dict[str, Tensor] = {}

        def batch_loss(tensors: dict[str, Tensor], inputs: Tensor, targets: Tensor) -> Tensor:
            given = dict(tensors)
            outputs = functional_call(self._traced, given, (inputs,))
            for name in buffers:  # A module may assign a buffer anew instead of writing into it.
                if given[name] is not tensors[name]:
                    tensors[name].copy_(given[name].detach())
            return row_losses(outputs, targets).mean()

        stacked_loss = vmap(batch_loss, randomness="different")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "There is a performance drop")  # vmap loops over that operator
            for batch in batches:
                losses = stacked_loss(parameters | buffers, rows.inputs[batch], rows.targets[batch])
                self._descend(parameters, velocities, losses, rule)
        flat = [stack.detach().reshape(len(stack), -1) for stack in parameters.values()]
        return State(torch.cat(flat, dim=1), buffers)
