"""Time the first audio and whole clips, beside the whole-clip model: `python -m benchmarks.swansphere`."""

import sys
import time
from collections.abc import Iterable
from itertools import repeat

import numpy as np
import torch

from backend.methods.swansphere import SwanSphere
from backend.methods.swansphere.world.pictures import draw
from backend.methods.swansphere.world.scenes import SHOWCASE

MOST_WAIT_SECONDS, LEAST_TIMES_REAL_TIME = 0.2, 3.0
PROMPT = "a flute on my left and a drum on my right"


def timed(model: SwanSphere, pictures: Iterable[np.ndarray], seconds: float) -> tuple[float, float]:
    """The wait for the first piece and for the last, from a prompt and a video."""
    started = time.perf_counter()
    ready = [time.perf_counter() - started for _ in model.stream(PROMPT, pictures, seconds=seconds)]
    return ready[0], ready[-1]


def main() -> int:
    torch.set_num_threads(1)  # as in the tab
    ours = SwanSphere.load()
    models, pictures = (ours, ours.baselines()["whole_clip"]), repeat(draw(SHOWCASE["duet"], 0, 512))
    met = True
    for model in models:
        timed(model, pictures, 1)
    for seconds in (2, 10, 60):
        runs = [[timed(model, pictures, seconds) for model in models] for _ in range(3)]
        (first, last), (peer_first, peer_last) = np.median(runs, axis=0)
        print(
            f"{seconds:2} s: first audio after {1000 * first:.0f} ms, {first / peer_first:.3f} of the "
            f"whole-clip model's wait. {seconds / last:.1f} times real time, "
            f"in {last / peer_last:.2f} of its time."
        )
        met &= first < MOST_WAIT_SECONDS and seconds / last > LEAST_TIMES_REAL_TIME
    print("All targets are met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
