"""A class on one public server: visitors browse, move sliders and start runs, all on loopback.

The peer is the same request on the same server with nobody else there. Afterwards every distinct run is
repeated alone, in new workers, and its metrics must be equal.
"""

import argparse
import asyncio
import hashlib
import io
import itertools
import json
import random
import sys
import tempfile
import time
import zipfile
from collections import defaultdict
from collections.abc import Awaitable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

from apps.workbench.controls import controls_of, form_controls
from apps.workbench.examples import examples_of
from apps.workbench.hosting import Hosting
from apps.workbench.registry import Registry
from apps.workbench.runner import Runner
from apps.workbench.staleness import is_close, repeatable_metrics
from apps.workbench.tab import Experiment, Tab
from apps.workbench.terminal import table
from benchmarks.browser import Server, serving
from benchmarks.gradio_visitor import Page

THINKING_SECONDS = (2.0, 8.0)
ACTIONS = {"preset": 45, "slider": 40, "run": 13, "leave": 2}
STOPPED_SHARE = 0.2
SEEDS = 4  # so that some visitors ask for the same run
LONGEST_RUN_SECONDS = 15  # of an experiment's stored run; longer ones would leave too few runs to measure
ROUNDING = 1e-9  # Open3D's sums come in no fixed order, even alone
WARM_UP_SECONDS = 600
TIMED = ("Stored run", "Slider")

Pair = tuple[Tab, Experiment]


@dataclass
class Record:
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    results: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))  # by request
    sources: dict[str, bytes] = field(default_factory=dict)  # run files, by the hash of each file in them
    errors: list[str] = field(default_factory=list)
    memory: list[tuple[float, float]] = field(default_factory=list)  # MB in all, and of the server alone
    heavy_runs_going: int = 0


class Lesson:
    """What the visitors do, and the record of how it went."""

    def __init__(self, registry: Registry, http: httpx.AsyncClient, config: Mapping[str, Any]) -> None:
        self._http, self._config = http, config
        self.record = Record()
        self._tabs = list(registry)
        pairs = [(tab, item) for tab in registry for item in tab.experiments if item.id != "check"]
        self._live = [pair for pair in pairs if pair[1].live]
        self._heavy = [pair for pair in pairs if not pair[1].live and _is_short(*pair)]
        self._unique_seeds = itertools.count(1000)
        for tab in registry:
            for example in examples_of(tab).values():
                self._remember(tab, example.path.read_bytes())

    async def alone(self, repeats: int) -> None:
        choose = random.Random(-1)
        async with Page.open(self._http, self._config) as page:
            for _ in range(repeats):
                await self._timed("Stored run, alone", self._preset(page, choose))
                await self._timed("Slider, alone", self._slide(page, choose))

    async def attend(self, number: int) -> None:
        """One visitor, until cancelled. Now and then they close the page, even mid-run, and come back."""
        choose = random.Random(number)
        while True:
            await asyncio.sleep(choose.uniform(*THINKING_SECONDS))
            await self._noting_errors(self._stay(choose))

    async def _stay(self, choose: random.Random) -> None:
        running: asyncio.Task[None] | None = None
        busy: Pair | None = None
        async with Page.open(self._http, self._config) as page:
            try:
                while (action := choose.choices(list(ACTIONS), list(ACTIONS.values()))[0]) != "leave":
                    busy = busy if running and not running.done() else None
                    if action == "run" and not busy:
                        busy = choose.choice(self._heavy)
                        running = asyncio.create_task(self._noting_errors(self._run(page, *busy, choose)))
                    elif action == "slider":
                        await self._timed("Slider", self._slide(page, choose))
                    else:
                        await self._timed("Stored run", self._preset(page, choose, busy))
                    await asyncio.sleep(choose.uniform(*THINKING_SECONDS))
            finally:
                if running:
                    running.cancel()

    async def _noting_errors(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            self.record.errors.append(repr(error))

    async def _timed(self, name: str, work: Awaitable[Awaitable[None] | None]) -> None:
        """In the class, only requests that begin while a heavy run is going count."""
        counts, started = name not in TIMED or self.record.heavy_runs_going, time.perf_counter()
        afterwards = await work
        if counts:
            self.record.seconds[name].append(time.perf_counter() - started)
        if afterwards:
            await afterwards

    async def _preset(self, page: Page, choose: random.Random, busy: Pair | None = None) -> None:
        """A preset would take over from a run in its own experiment, so the busy tab is left alone."""
        tab = choose.choice([tab for tab in self._tabs if not busy or tab is not busy[0]] or self._tabs)
        preset = choose.choice(tab.presets)
        state = await page.preset(tab, tab.experiment(preset.experiment), preset.id)
        if json.loads(await page.fetch(state["run"]))["badge"] != "Stored":
            raise RuntimeError(f"{preset.id} did not show its stored run")

    async def _slide(self, page: Page, choose: random.Random) -> Awaitable[None]:
        tab, experiment = choose.choice(self._live)
        control = choose.choice([item for item in form_controls(experiment.settings) if item.is_slider])
        assert control.minimum is not None and control.maximum is not None
        value = choose.uniform(control.minimum, control.maximum)  # off the steps, so few answers are cached
        values = {control.name: round(value) if control.kind == "integer" else value}
        states = [state async for state in page.run(tab, experiment, values)]
        await page.fetch(_result_key(states[-1]))
        return self._keep(page, tab, experiment, values, states[-1]["run"])

    async def _run(self, page: Page, tab: Tab, experiment: Experiment, choose: random.Random) -> None:
        stops = choose.random() < STOPPED_SHARE
        values = {"seed": next(self._unique_seeds) if stops else choose.randrange(SEEDS)}
        asked, begun, stopped = time.perf_counter(), None, None
        forecast, state = None, {}
        try:
            async for state in page.run(tab, experiment, values):
                message = (state["progress"] or {}).get("message", "")
                if "in the queue" in message:
                    amount, unit = message.rstrip(".").split()[-2:]
                    forecast = forecast or int(amount) * (60 if unit == "min" else 1)
                elif message and not begun:
                    begun = time.perf_counter()
                    self.record.heavy_runs_going += 1
                    self.record.seconds["Wait for a heavy run"].append(begun - asked)
                    if forecast:
                        self.record.seconds["Error of the likely wait"].append(abs(begun - asked - forecast))
                    if stops:
                        stopped = time.perf_counter()
                        await page.stop(tab, experiment)
        finally:
            self.record.heavy_runs_going -= bool(begun)
        if stopped:
            self.record.seconds["Stop"].append(time.perf_counter() - stopped)
            if state["notice"] and state["notice"]["text"].startswith("Stopped"):
                return
        if not begun:
            self.record.seconds["Heavy run, cached or ended unseen"].append(time.perf_counter() - asked)
        await self._keep(page, tab, experiment, values, _result_key(state))

    async def _keep(self, page: Page, tab: Tab, experiment: Experiment, values: Any, key: str) -> None:
        run = self._remember(tab, await page.fetch(key, "run.zip"))
        artifact = next((item["sha256"] for item in run["inputs"].values()), None)
        request = json.dumps([tab.id, experiment.id, values, artifact])
        self.record.results[request].append(repeatable_metrics(experiment, run["metrics"]))

    def _remember(self, tab: Tab, run_file: bytes) -> dict[str, Any]:
        """Keeps a run that can feed a later one, and returns its record."""
        wanted = {item.hints.artifact_file for each in tab.experiments for item in controls_of(each.settings)}
        with zipfile.ZipFile(io.BytesIO(run_file)) as archive:
            for name in {f"files/{name}" for name in wanted} & set(archive.namelist()):
                self.record.sources[hashlib.sha256(archive.read(name)).hexdigest()] = run_file
            return json.loads(archive.read("run.json"))


def _is_short(tab: Tab, experiment: Experiment) -> bool:
    stored = examples_of(tab)[experiment.id].load()
    return stored is not None and stored.seconds < LONGEST_RUN_SECONDS


def _result_key(state: Mapping[str, Any]) -> str:
    if state["notice"] and (state["notice"]["kind"] == "error" or "Stopped" in state["notice"]["text"]):
        raise RuntimeError(state["notice"]["text"])
    return state["run"]


async def teach(registry: Registry, server: Server, visitors: int, seconds: int) -> Record:
    limits = httpx.Limits(max_connections=None, keepalive_expiry=2)
    async with httpx.AsyncClient(base_url=server.url, timeout=60, limits=limits, trust_env=False) as http:
        lesson = Lesson(registry, http, (await http.get("/config")).json())
        await lesson.alone(repeats=20)
        tasks = [asyncio.create_task(lesson.attend(number)) for number in range(visitors)]
        process, end = psutil.Process(server.pid), time.monotonic() + seconds
        while time.monotonic() < end:
            with suppress(psutil.NoSuchProcess):
                sizes = [item.memory_info().rss / 1e6 for item in (process, *process.children())]
                lesson.record.memory.append((sum(sizes), sizes[0]))
            await asyncio.sleep(1)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return lesson.record


def unequal_alone(registry: Registry, record: Record) -> list[str]:
    """The requests whose metrics differ when they are repeated with no server, in two runners."""

    def repeat(requests: list[str]) -> list[str]:
        unequal = []
        with Runner(registry, Hosting(public=True)) as runner, tempfile.TemporaryDirectory() as folder:
            for request in requests:
                tab, experiment, values, artifact = json.loads(request)
                if source := artifact and Path(folder) / f"{artifact}.zip":
                    source.write_bytes(record.sources[artifact])
                metrics = runner.submit(tab, experiment, values, source).result().metrics
                alone = repeatable_metrics(registry.tab(tab).experiment(experiment), metrics)
                unequal += [request] * any(not _equal(seen, alone) for seen in record.results[request])
        return unequal

    ordered = sorted(record.results)
    with ThreadPoolExecutor(2) as pool:
        return list(itertools.chain(*pool.map(repeat, [ordered[::2], ordered[1::2]])))


def _equal(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    return first.keys() == second.keys() and all(
        is_close(first[name], second[name], ROUNDING) for name in first
    )


def report(record: Record, unequal: list[str]) -> str:
    rows = []
    for name, seconds in sorted(record.seconds.items()):
        median, tail = np.percentile(seconds, [50, 95])
        peer = record.seconds.get(f"{name}, alone")
        ratio = f"{tail / np.percentile(peer, 95):.1f}" if peer else ""
        rows.append([name, str(len(seconds)), f"{median:.2f}", f"{tail:.2f}", f"{max(seconds):.2f}", ratio])
    fifths = np.array([part.mean(axis=0) for part in np.array_split(np.array(record.memory), 5)])
    count = sum(map(len, record.results.values()))
    lines = [
        table(["Seconds", "n", "Median", "95%", "Most", "95% ÷ alone"], rows),
        f"Errors: {len(record.errors)}",
        *sorted(set(record.errors)),
        f"Results: {count}, of {len(record.results)} requests. Unequal to the same run alone: {len(unequal)}",
        *unequal,
        f"Memory at most: {max(total for total, _ in record.memory):.0f} MB",
        f"Memory by fifth of the class, in all: {fifths[:, 0].round().tolist()}",
        f"Memory by fifth of the class, the server alone: {fifths[:, 1].round().tolist()}",
    ]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--tabs", help="default: all")
    arguments = parser.parse_args()
    registry = Registry().only(arguments.tabs)
    command = [sys.executable, "app.py", "--public", "--warm", "all", "--tabs", ",".join(registry.modules)]
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(command, Path(folder) / "log", {"LIVEPAPER_CACHE": folder}) as server,
    ):
        started = time.monotonic()
        while "Warmed up" not in server.log.read_text():
            if time.monotonic() - started > WARM_UP_SECONDS:
                raise RuntimeError(f"The server did not warm up:\n{server.log.read_text()}")
            time.sleep(1)
        print(f"{server.log.read_text()}Warming up took {time.monotonic() - started:.0f} s", flush=True)
        record = asyncio.run(teach(registry, server, arguments.visitors, arguments.seconds))
        log = server.log.read_text()
    record.errors += [f"In the server's log:\n{log}"] * ("Traceback" in log)
    print(report(record, unequal_alone(registry, record)))


if __name__ == "__main__":
    main()
