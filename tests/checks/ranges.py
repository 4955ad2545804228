"""Runs every numeric setting at both ends of its range, on top of its experiment's miniature.

    python -m tests.checks.ranges [ID[:EXPERIMENT]...] [--seconds N]

A case gives a result or a refusal, or is stopped, still at work, after N seconds of CPU time. Anything else
is a fault, and so is a peak above the memory that a public server allows.
"""

import argparse
import multiprocessing
import re
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from apps.workbench import Progress
from apps.workbench.controls import form_controls
from apps.workbench.execution import execute
from apps.workbench.registry import Registry
from backend.errors import InputError
from backend.limits import RUN_MEGABYTES


def attempt(tab, experiment, values, seconds):
    """The outcome, and its detail."""
    deadline, fraction = time.process_time() + seconds, 0.0
    try:
        with closing(execute(tab, experiment, values)) as events:
            for event in events:
                if isinstance(event, Progress):
                    fraction = event.fraction
                    if time.process_time() > deadline and fraction < 0.8:
                        return "stopped", f"at {fraction:.0%}"
        words = " ".join([event.summary, *event.notes, *(stat.value for stat in event.stats)])
        event.model_dump_json()
    except InputError as error:
        return "refusal", str(error)
    except Exception:
        return "FAULT", traceback.format_exc(limit=-4)
    return ("FAULT", f"It says: {words}") if re.search(r"\b(nan|inf)\b", words) else ("result", event.summary)


def peak_megabytes():
    """Since the last call. It needs Linux."""
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
    Path("/proc/self/clear_refs").write_text("5")
    return peak


def try_experiment(tab_id, experiment_id, seconds):
    tab = Registry().tab(tab_id)
    experiment, counts = tab.experiment(experiment_id), Counter()
    attempt(tab, experiment, experiment.miniature, 10 * seconds)  # loads the libraries and the models
    for control in form_controls(experiment.settings):
        usual = experiment.miniature.get(control.name, control.default)
        for end in (control.minimum, control.maximum) if control.kind in ("integer", "number") else ():
            if end == usual:
                continue
            peak_megabytes()
            started = time.process_time()
            outcome, detail = attempt(tab, experiment, {**experiment.miniature, control.name: end}, seconds)
            if (peak := peak_megabytes()) > RUN_MEGABYTES.value:
                outcome = "FAULT"
            cost = f"{time.process_time() - started:.1f} s, {peak:.0f} MB"
            print(f"{tab_id} {experiment_id} {control.name}={end}: {outcome} ({cost}) {detail}", flush=True)
            counts[outcome] += 1
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(Registry().modules))
    parser.add_argument("--seconds", type=float, default=10)
    arguments, counts = parser.parse_args(), Counter()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for target in arguments.targets:
            id, _, only = target.partition(":")
            for experiment in Registry().tab(id).experiments:
                if only in ("", experiment.id):
                    counts += pool.submit(try_experiment, id, experiment.id, arguments.seconds).result()
    print(dict(counts))
    sys.exit(counts["FAULT"] > 0)


if __name__ == "__main__":
    main()
