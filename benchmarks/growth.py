"""How CPU time and memory grow at ten times the usual input: `python -m benchmarks.growth [TAB ...]`.

Each experiment runs as its miniature, which trains little, so that the work on the input shows.
"""

import argparse
import ctypes
import gc
import io
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import psutil

from apps import notebook
from apps.workbench.registry import Registry
from apps.workbench.terminal import table
from benchmarks import growth_inputs as inputs

FACTOR = 10
NEEDS: dict[str, Callable[[int], float]] = {
    "n": lambda n: n,
    "n log n": lambda n: n * math.log(n),
    "n²": lambda n: n**2,
}
_SAMPLE_SECONDS = 0.005
_LEAST_MEGABYTES = 5  # the allocator's noise; a ratio takes less as this much
_SLACK = 1.5


@dataclass(frozen=True)
class Case:
    tab: str
    experiment: str
    write: Callable[[Path, int, np.random.Generator], inputs.Given]
    usual: int
    unit: str
    needs: str = "n"  # how the job's own work grows: a key of NEEDS. Reading a file is already linear
    settings: Mapping[str, Any] = field(default_factory=dict)  # on top of the miniature


CASES = (
    Case("attention-sinks", "remove", inputs.picture_prompts, 8, "prompts"),
    Case("mmd-reg", "align", inputs.clouds, 50_000, "points", "n log n"),
    Case("mmd-reg", "neural", inputs.clouds, 50_000, "points", "n log n"),
    Case("swansphere", "generate", inputs.video, 4, "s of video"),
    Case("swansphere", "listen", inputs.recording, 10, "s of sound"),
    Case("swansphere", "annotate", inputs.recordings, 4, "recordings"),
    Case("smile", "optimize", inputs.labelled_texts, 500, "texts", settings={"pool": None}),
    Case("fedeba", "dashboard", inputs.table, 20_000, "rows"),
    Case("decfus", "train", inputs.table, 20_000, "rows"),
    Case("w2r2", "adapt", inputs.domains, 5_000, "rows"),
    Case("sateen", "adapt", inputs.digit_pictures, 100, "pictures", settings={"length": None}),
    Case("camp", "explain", inputs.table_with_text, 300, "rows"),
    Case("mipo", "train", inputs.instructions, 1_000, "prompts"),
    Case("rspo", "game", inputs.preferences, 20, "responses", "n²"),
    Case("rspo", "train", inputs.instructions, 1_000, "prompts"),
    Case("dualreform", "train", inputs.conversations, 300, "conversations"),
    Case("dualreform", "chat", inputs.passages, 5_000, "passages"),
    Case("safespec", "fit", inputs.labelled_replies, 16, "replies"),
    Case("svgt", "fit", inputs.labelled_replies, 16, "replies"),
    Case("tracerouter", "fit", inputs.word_list, 20, "words"),
    Case("ncd", "compare", inputs.picture_prompts, 4, "prompts"),
    Case("ncd", "train", inputs.scored_pictures, 100, "pictures"),
    Case("deaction", "guard", inputs.trajectories, 8, "steps", settings={"steps": None}),
    Case("vla-fixbench", "evaluate", inputs.robot_scenarios, 20, "episodes", settings={"episodes": 400}),
    Case("contextual-illegality", "compare", inputs.inboxes, 16, "cases", settings={"cases": 2000}),
)


@dataclass(frozen=True)
class Cost:
    seconds: float  # of CPU
    megabytes: float  # the peak of resident memory, over that at the start


def cost_of(work: Callable[[], object]) -> Cost:
    process, finished = psutil.Process(), Event()

    def watch() -> Cost:
        peak, started = 0, time.thread_time()
        while not finished.wait(_SAMPLE_SECONDS):
            peak = max(peak, process.memory_info().rss)
        return Cost(time.thread_time() - started, peak / 1e6)

    _release_memory()
    before, started = process.memory_info().rss / 1e6, time.process_time()
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            work()
        finally:
            finished.set()
    watched = watching.result()
    return Cost(time.process_time() - started - watched.seconds, max(watched.megabytes - before, 0))


def _release_memory() -> None:
    """Memory that an earlier run freed would otherwise serve the next one unseen."""
    gc.collect()
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    with suppress(AttributeError, OSError, TypeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)


def measure(case: Case, size: int, seed: int) -> Cost:
    """A new seed gives new content, and the cache is empty, so that no run gains from an earlier one."""
    miniature = Registry().tab(case.tab).experiment(case.experiment).miniature
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        os.environ["LIVEPAPER_CACHE"] = cache
        settings = {
            **miniature,
            **case.settings,
            **case.write(Path(folder), size, np.random.default_rng(seed)),
        }
        with redirect_stderr(io.StringIO()):
            return cost_of(lambda: notebook.run(case.tab, case.experiment, **settings))


def row(case: Case) -> list[str]:
    measure(case, case.usual, seed=0)  # loads the libraries and the models
    usual, large = measure(case, case.usual, seed=1), measure(case, FACTOR * case.usual, seed=2)
    needed = NEEDS[case.needs](FACTOR * case.usual) / NEEDS[case.needs](case.usual)
    slower = large.seconds / usual.seconds
    larger = max(large.megabytes, _LEAST_MEGABYTES) / max(usual.megabytes, _LEAST_MEGABYTES)
    return [
        f"{case.tab} {case.experiment}",
        f"{case.usual:,} {case.unit}",
        f"{usual.seconds:.2f} → {large.seconds:.2f}",
        f"{slower:.1f}",
        f"{usual.megabytes:.0f} → {large.megabytes:.0f}",
        f"{larger:.1f}",
        f"{case.needs} (×{needed:.0f})" + ": EXCEEDED" * (max(slower, larger) > _SLACK * needed),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tabs", nargs="*", metavar="TAB", help="by default, all")
    tabs = parser.parse_args().tabs or [tab.id for tab in Registry()]
    if missing := [tab for tab in tabs if all(case.tab != tab for case in CASES)]:
        parser.error(f"CASES has none for {', '.join(missing)}.")
    rows = []
    for case in (case for case in CASES if case.tab in tabs):
        rows.append(row(case))
        print("  ".join(rows[-1]), file=sys.stderr, flush=True)
    print(
        table(["Experiment", "Usual input", "CPU (s)", "Ratio", "Added memory (MB)", "Ratio", "Needs"], rows)
    )


if __name__ == "__main__":
    main()
