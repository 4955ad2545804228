"""How many threads a computation may use."""

import os


def thread_budget() -> int:
    """`OMP_NUM_THREADS` if it is set, else the usable cores up to 8."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    if chosen.isdecimal() and int(chosen):
        return int(chosen)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 8)
