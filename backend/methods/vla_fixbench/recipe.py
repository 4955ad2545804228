"""`livepaper train vla-fixbench`: the judge imitates the oracle, on generated episodes."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from backend.methods.vla_fixbench.cameras import Views
from backend.methods.vla_fixbench.diagnosis import MOST_OFFSET, Diagnosis
from backend.methods.vla_fixbench.episodes import annotate
from backend.methods.vla_fixbench.faults import GROUPS, Scenario, draw_scenarios
from backend.methods.vla_fixbench.features import features
from backend.methods.vla_fixbench.loop import collaborate
from backend.methods.vla_fixbench.oracle import Oracle
from backend.methods.vla_fixbench.simulator import Simulator
from backend.methods.vla_fixbench.takes import Take
from backend.methods.vla_fixbench.trained import Network, TrainedJudge
from backend.methods.vla_fixbench.trivial import AlwaysIntervene
from backend.training.checkpoints import save_atomically

STEPS, BATCH, PEAK_RATE, SHARD, FAULTY = 5000, 64, 4e-3, 250, 0.9
_IGNORED = -100
Example = dict[str, Tensor]


def run(out: Path, folder: Path, steps: int | None, seed: int) -> Iterator[tuple[float | None, str]]:
    """Half of the episodes are in drawn views. A stopped run keeps those that it has made."""
    steps = steps or STEPS
    folder.mkdir(parents=True, exist_ok=True)
    count = len(scenarios := _scenarios(steps, seed))
    examples, shards = [], []
    for index, start in enumerate(range(0, count, SHARD)):
        shards.append(shard := folder / f"{steps}-{seed}-{index}.pt")
        if not shard.is_file():
            made: list[Example] = []
            views: Views = "drawn" if index % 2 else "auto"
            with Simulator(views=views) as simulator:
                for number, scenario in enumerate(scenarios[start : start + SHARD], start):
                    made += _examples(simulator, scenario, meddle=number % 5 == 0)
                    yield 0.8 * number / count, f"Episode {number + 1} of {count}"
            save_atomically(made, shard)
        examples += torch.load(shard, weights_only=True)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network()
    generator = torch.Generator().manual_seed(seed)
    optimizer = torch.optim.AdamW(network.parameters(), PEAK_RATE, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for step in range(1, steps + 1):
        rows = torch.randint(len(examples), (BATCH,), generator=generator).tolist()
        optimizer.zero_grad()
        (loss := _loss(network, [examples[row] for row in rows], generator)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        schedule.step()
        yield 0.8 + 0.2 * step / steps, f"Step {step} of {steps}, loss {loss.item():.3f}"
    TrainedJudge(network).save(out, {"steps": steps, "seed": seed, "clips": len(examples)})
    for shard in shards:
        shard.unlink()


def _scenarios(steps: int, seed: int) -> list[Scenario]:
    """Three of the usual mix for every five steps, and one more of the rare kinds that need an offset."""
    usual, more = -(-3 * steps // 5), steps // 5
    misses = draw_scenarios(
        usual + more, seed, split="train", faults=("camera_shift", "drift"), faulty=1, lasting=1
    )
    return draw_scenarios(usual, seed, split="train", faulty=FAULTY) + misses[usual:]


def _examples(simulator: Simulator, scenario: Scenario, meddle: bool) -> list[Example]:
    """The run itself, and runs after a good and a random repair, which a live judge meets too."""
    take = simulator.run(scenario)
    attempts = [collaborate(simulator, take, Oracle())]
    attempts += [collaborate(simulator, take, AlwaysIntervene())] if meddle else []
    repaired = [_example(attempt.take, None) for attempt in attempts if attempt.repairs]
    return [_example(take, annotate(simulator, take).labels), *repaired]


def _example(take: Take, labels: Diagnosis | None) -> Example:
    """For each frame, what the oracle would do if it were stopped there."""
    advice = torch.full((len(take), 4), _IGNORED)
    first = Oracle().advise(take)
    for frame in range(first.stop if first else len(take), len(take)):
        if repair := Oracle().advise(take.until(frame), live=True):
            advice[frame] = torch.tensor([repair.rollback, *(v + MOST_OFFSET for v in repair.offset)])
    static = [list(GROUPS).index(labels.fault), labels.severity] if labels else [_IGNORED] * 2
    return {
        "rows": torch.from_numpy(features(take.clip())),
        "advice": advice,
        "static": torch.tensor([*static, *take.subtasks]),
    }


def _loss(network: Network, batch: list[Example], generator: torch.Generator) -> Tensor:
    rows = pad_sequence([example["rows"] for example in batch], batch_first=True)
    advice = pad_sequence([example["advice"] for example in batch], batch_first=True, padding_value=_IGNORED)
    static = torch.stack([example["static"] for example in batch])
    lengths = torch.tensor([len(example["rows"]) for example in batch])
    states = network(rows + 0.03 * torch.randn(rows.shape, generator=generator))
    real, alarmed = torch.arange(rows.shape[1]) < lengths[:, None], advice[..., 0] >= 0
    clips, stops = alarmed.nonzero(as_tuple=True)
    rollbacks, offsets = advice[alarmed][:, 0], advice[alarmed][:, 1:]
    fault, severity, subtasks = network.verdicts(states[torch.arange(len(batch)), lengths - 1])
    return (
        4
        * functional.binary_cross_entropy_with_logits(
            network.alarm(states)[real][:, 0], alarmed[real].float()
        )
        + _entropy(network.rollbacks(states)[alarmed], rollbacks)
        + 3 * _entropy(network.offsets(states[clips, stops], states[clips, rollbacks]).mT, offsets)
        + _entropy(fault, static[:, 0])
        + _entropy(severity, static[:, 1])
        + functional.binary_cross_entropy_with_logits(subtasks, static[:, 2:].float())
    )


def _entropy(logits: Tensor, classes: Tensor) -> Tensor:
    """The mean over labelled cases, and 0 if there is none."""
    return functional.cross_entropy(logits, classes, reduction="sum") / (classes >= 0).sum().clamp(min=1)
