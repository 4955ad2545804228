"""A small recurrent judge that has learnt from the oracle, and sees only frames and gripper readings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from backend.errors import InputError
from backend.installation import ROOT
from backend.methods.vla_fixbench.diagnosis import MOST_OFFSET, SEVERITIES, SUBTASKS, Clip, Diagnosis, Repair
from backend.methods.vla_fixbench.faults import GROUPS
from backend.methods.vla_fixbench.features import FEATURES, features

FORMAT, VERSION = "livepaper-vla-fixbench-judge", 1
SHIPPED = ROOT / "assets" / "weights" / "vla-fixbench.safetensors"
_WIDTH, _LEVELS = 96, 2 * MOST_OFFSET + 1


class Network(nn.Module):
    """A GRU over the frames, so no output depends on a later one. States are (batch, frames, width)."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(FEATURES, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, _WIDTH))
        self.memory = nn.GRU(_WIDTH, _WIDTH, batch_first=True)
        self.alarm = nn.Linear(_WIDTH, 1)
        self.static = nn.Linear(_WIDTH, len(GROUPS) + len(SEVERITIES) + len(SUBTASKS))
        self.query, self.key = nn.Linear(_WIDTH, 32), nn.Linear(2 * _WIDTH, 32)
        self.offset = nn.Sequential(nn.Linear(2 * _WIDTH, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, 3 * _LEVELS))

    def forward(self, rows: Tensor) -> Tensor:
        return self.memory(self.embed(rows))[0]

    def verdicts(self, state: Tensor) -> tuple[Tensor, ...]:
        """Logits of the fault type, the severity and the subtasks."""
        return self.static(state).split([len(GROUPS), len(SEVERITIES), len(SUBTASKS)], -1)

    def rollbacks(self, states: Tensor) -> Tensor:
        """(batch, stop, rollback) logits. A frame is known by its own state and the next one's."""
        keys = self.key(torch.cat([states, states.roll(-1, 1)], -1))
        logits = self.query(states) @ keys.mT / 32**0.5
        return logits.masked_fill(torch.ones_like(logits, dtype=torch.bool).triu(), -1e4)

    def offsets(self, at_stop: Tensor, at_rollback: Tensor) -> Tensor:
        """(..., 3, 5) logits, for −2 to 2 on each axis."""
        return self.offset(torch.cat([at_stop, at_rollback], -1)).unflatten(-1, (3, _LEVELS))


class TrainedJudge:
    """Stops at the first frame whose alarm probability reaches `threshold`."""

    def __init__(self, network: Network, threshold: float = 0.5) -> None:
        self.network, self.threshold = network.eval(), threshold

    @classmethod
    def load(cls, path: Path | None = None, threshold: float = 0.5) -> Self:
        """The shipped judge, or a file that `livepaper train vla-fixbench` wrote."""
        path, network = path or SHIPPED, Network()
        try:
            with safe_open(path, "pt") as file:
                header = json.loads(file.metadata()["livepaper"])
                if (header["format"], header["version"]) != (FORMAT, VERSION):
                    raise ValueError(f"it is not version {VERSION} of {FORMAT}")
                network.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        except (OSError, SafetensorError, ValueError, TypeError, KeyError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"{path.name} is not a judge's weights ({cause}). Run: livepaper train vla-fixbench"
            ) from None
        return cls(network, threshold)

    def save(self, path: Path, training: Mapping[str, Any]) -> None:
        header = json.dumps({"format": FORMAT, "version": VERSION, "training": training})
        partial = path.with_name(path.name + ".partial")
        save_file(self.network.state_dict(), partial, {"livepaper": header})
        partial.chmod(0o644)
        partial.replace(path)

    @torch.inference_mode()
    def diagnose(self, clip: Clip) -> Diagnosis:
        states = self.network(torch.from_numpy(features(clip))[None])[0]
        fault, severity, subtasks = self.network.verdicts(states[-1])
        alarms = self.network.alarm(states)[:, 0].sigmoid() >= self.threshold
        alarms[: max(1, clip.live * (len(clip) - 1))] = False
        repair = None
        if alarms.any():
            stop = int(alarms.nonzero()[0])
            rollback = int(self.network.rollbacks(states[None])[0, stop].argmax())
            x, y, z = (self.network.offsets(states[stop], states[rollback]).argmax(-1) - MOST_OFFSET).tolist()
            repair = Repair(stop, rollback, (x, y, z))
        group = list(GROUPS)[int(fault.argmax())]
        return Diagnosis(group, int(severity.argmax()), tuple((subtasks > 0).tolist()), repair)
