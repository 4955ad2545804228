"""Slots on a Ray cluster. Each is an actor that holds its CPUs and GPUs for as long as cells wait."""

import math
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apps.sweeps.connection import connected
from apps.sweeps.plan import Cell, Plan
from apps.sweeps.scheduling import Failure
from apps.sweeps.sources import Source
from apps.workbench.jobs import RunError
from apps.workbench.runs import Run
from backend.errors import InputError

_POLL_SECONDS = 1.0
_CLOSING_SECONDS = 2.0
_MOST_FALSE_STARTS = 3
_LOST = Failure(
    "The cell's worker or node was lost twice. Check the nodes' memory and Ray's logs.", lost=True
)


@dataclass(frozen=True)
class Needs:
    """What one cell asks of a node."""

    cpus: int
    gpus: float

    def __str__(self) -> str:
        return f"--cpus {self.cpus}" + f" with --gpus {self.gpus:g}" * bool(self.gpus)

    def cells_on(self, resources: Mapping[str, float]) -> int:
        by_cpu = int(resources.get("CPU", 0) // self.cpus)
        if not self.gpus:
            return by_cpu
        gpus = resources.get("GPU", 0)
        by_gpu = gpus // self.gpus if self.gpus >= 1 else gpus * math.floor(1 / self.gpus + 1e-9)
        return min(by_cpu, int(by_gpu))


@contextmanager
def cluster_slots(
    address: str, plan: Plan, modules: Mapping[str, str], needs: Needs, jobs: int | None, most: int
) -> Iterator[list["ClusterSlot"]]:
    """`jobs` slots, or as many as fit, and never over `most`."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    environment = {name: value for name, value in os.environ.items() if name.startswith("LIVEPAPER_MAX_")}
    if not needs.gpus:
        environment["CUDA_VISIBLE_DEVICES"] = ""  # or a model would take a GPU that Ray has given to another
    if address == "local":
        environment["HOME"] = str(Path.home())  # Ray has a temporary one, and the models are in ours
    with connected(address) as ray:
        nodes = _live_nodes(ray)
        if not (room := sum(map(needs.cells_on, nodes))):
            sizes = sorted({f"{node.get('CPU', 0):g} CPUs and {node.get('GPU', 0):g} GPUs" for node in nodes})
            raise InputError(
                f"No node of the cluster can give a cell {needs}. Its nodes have {'; '.join(sizes)}. "
                "Ask for less, or add a larger node."
            )
        actors = ray.remote(num_cpus=needs.cpus, num_gpus=needs.gpus, max_concurrency=2)(_actor_class())
        arguments = (dict(modules), needs.cpus, environment)
        yield [ClusterSlot(ray, actors, arguments, plan, needs) for _ in range(min(jobs or room, most))]


def _live_nodes(ray: Any) -> list[Mapping[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _actor_class() -> type:
    """Defined here so that it travels whole, and can answer from a node that has no Livepaper."""

    class SweepSlot:
        def greet(self, tab: str, experiment: str, *arguments: Any) -> tuple[str, str | None, str]:
            """The node's name, and its version of the code or why it has none."""
            import platform

            try:
                from apps.sweeps.node import Node

                self.node = Node(*arguments)
                return platform.node(), self.node.code_version(tab, experiment), ""
            except Exception as error:
                return platform.node(), None, f"{type(error).__name__}: {error}"

        def call(self, method: str, *arguments: Any) -> Any:
            return getattr(self.node, method)(*arguments)

    return SweepSlot


class ClusterSlot:
    """Takes no cell until its actor is placed, and asks for a new actor when it loses one."""

    def __init__(self, ray: Any, actors: Any, arguments: tuple[Any, ...], plan: Plan, needs: Needs) -> None:
        self._ray, self._actors, self._arguments, self._plan, self._needs = (
            ray,
            actors,
            arguments,
            plan,
            needs,
        )
        self._actor: Any = None
        self._greeting: Any = None  # until it is answered
        self._shipped: set[Source] = set()
        self._false_starts = 0
        self._closed = False
        self._lock = threading.Lock()

    def is_ready(self) -> bool:
        with self._lock:
            if self._closed:
                return False
            if self._actor is None:
                self._actor, self._shipped = self._actors.remote(), set()
                target = self._plan.tab.id, self._plan.experiment.id
                self._greeting = self._actor.greet.remote(*target, *self._arguments)
        return self._greeting is None or self._has_answered()

    def _has_answered(self) -> bool:
        ray = self._ray
        try:
            host, code, problem = ray.get(self._greeting, timeout=_POLL_SECONDS)
        except ray.exceptions.GetTimeoutError:
            if not any(map(self._needs.cells_on, _live_nodes(ray))):
                raise RunError(
                    f"The cluster has lost every node that can give a cell {self._needs}. "
                    "Add one, and run the same command to go on."
                ) from None
            return False
        except ray.exceptions.RayError as error:
            self._retire()
            self._false_starts += 1
            if self._false_starts == _MOST_FALSE_STARTS:
                raise RunError(f"Ray cannot start a worker: {' '.join(str(error).split())[:400]}") from None
            return False
        if code != self._plan.code:
            found = "has another version of the code" if code else f"cannot load the code ({problem})"
            raise InputError(
                f"The worker on {host} {found}. Install this same Livepaper on every node, "
                "in the environment that starts Ray there."
            )
        self._greeting, self._false_starts = None, 0
        return True

    def run(self, cell: Cell) -> Run | Failure:
        if (actor := self._actor) is None:
            return _LOST  # it was closed a moment ago
        try:
            for source in set(cell.sources.values()) - self._shipped:
                self._ship(actor, source)
            return self._call(actor, "run", cell.task, cell.sources)
        except OSError as error:  # Ray raises a node's own as one too
            cause = str(getattr(error, "cause", error))
            return Failure(f"The input files could not be copied to the worker: {cause}. Check both disks.")
        except self._ray.exceptions.RayTaskError as error:
            return Failure(f"The worker met a bug: {error.cause!r}")
        except self._ray.exceptions.RayError:
            self._retire()
            return _LOST

    def _ship(self, actor: Any, source: Source) -> None:
        name = Path(os.path.abspath(source.path)).name  # noqa: PTH100 (a link keeps its own name)
        if self._call(actor, "lacks", source, name, source.path.is_dir()):
            for pieces in source.batches():
                self._call(actor, "receive", source, pieces)
        self._shipped.add(source)

    def _call(self, actor: Any, method: str, *arguments: Any) -> Any:
        return self._ray.get(actor.call.remote(method, *arguments))

    def _retire(self) -> None:
        with self._lock:
            if (actor := self._actor) is None:
                return
            self._actor = None
            if self._greeting is None:
                with suppress(self._ray.exceptions.RayError):
                    self._ray.get(actor.call.remote("close"), timeout=_CLOSING_SECONDS)
            self._ray.kill(actor)

    def close(self) -> None:
        self._closed = True
        self._retire()
