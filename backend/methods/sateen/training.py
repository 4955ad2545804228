"""`livepaper train sateen`: two small digit classifiers that have never seen a corruption."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import torch
from torch import Tensor, nn
from torch.nn import functional

from backend.methods.sateen.digits import SIDE, Norm, digit_network, digits, save
from backend.methods.sateen.streams import as_floats
from backend.training.checkpoints import save_atomically

STEPS, BATCH, PEAK_RATE, SHIFT = 2000, 64, 3e-3, 2


def run(out: Path, folder: Path, steps: int | None, seed: int) -> Iterator[tuple[float | None, str]]:
    """Train both networks on the CPU. A stopped run keeps the one that it has finished."""
    steps = steps or STEPS
    folder.mkdir(parents=True, exist_ok=True)
    pictures, labels = digits("train")
    held_out, answers = digits("validation")
    networks: dict[Norm, nn.Module] = {}
    accuracies, checkpoints = {}, []
    for index, norm in enumerate(get_args(Norm)):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            networks[norm] = network = digit_network(norm)
        checkpoints.append(checkpoint := folder / f"{norm}-{steps}-{seed}.pt")
        if checkpoint.is_file():
            network.load_state_dict(torch.load(checkpoint, weights_only=True))
        else:
            for step in _fit(network, as_floats(pictures), torch.from_numpy(labels), steps, seed):
                yield (index + step / steps) / 2, f"The {norm}-norm network: step {step} of {steps}"
            save_atomically(network.state_dict(), checkpoint)
        with torch.no_grad():
            guesses = network.eval()(as_floats(held_out)).argmax(1).numpy()
        accuracies[norm] = float((guesses == answers).mean())
        yield None, f"The {norm}-norm network gets {accuracies[norm]:.1%} of the validation digits right."
    save(networks, out, {"steps": steps, "seed": seed, "validation_accuracy": accuracies})
    for checkpoint in checkpoints:
        checkpoint.unlink()


def _fit(network: nn.Module, images: Tensor, labels: Tensor, steps: int, seed: int) -> Iterator[int]:
    generator, padded = torch.Generator().manual_seed(seed), functional.pad(images, [SHIFT] * 4)
    optimizer = torch.optim.AdamW(network.parameters(), PEAK_RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for step in range(1, steps + 1):
        rows = torch.randint(len(images), (BATCH,), generator=generator)
        top, left = torch.randint(2 * SHIFT + 1, (2,), generator=generator).tolist()
        logits = network(padded[rows, :, top : top + SIDE, left : left + SIDE])
        optimizer.zero_grad()
        functional.cross_entropy(logits, labels[rows]).backward()
        optimizer.step()
        schedule.step()
        yield step
