import torch

from backend.training.muon import Muon


def test_it_agrees_with_torchs_muon():
    generator = torch.Generator().manual_seed(0)
    starts = [torch.randn(shape, generator=generator) for shape in [(8, 24), (24, 8), (8, 24)]]
    ours, theirs = ([start.clone().requires_grad_() for start in starts] for _ in range(2))
    optimizers = [
        Muon(ours, lr=0.05, weight_decay=0.1),
        torch.optim.Muon(theirs, lr=0.05, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        for first, second in zip(ours, theirs, strict=True):
            first.grad = torch.randn(first.shape, generator=generator)
            second.grad = first.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for start, first, second in zip(starts, ours, theirs, strict=True):
        assert (first - second).norm() < 0.03 * (second - start).norm()  # theirs rounds to bfloat16
