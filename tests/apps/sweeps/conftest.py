import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from apps.cli import main
from apps.workbench.registry import Registry
from backend.installation import ROOT

MODULES = {"toy": "tests.sweep_tab"}
PATIENCE_SECONDS = 180  # a bound on hanging, not a speed target
_PROGRAM = """
import signal, sys
from apps.cli import main
from apps.workbench.registry import Registry
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
sys.exit(main(registry=Registry({!r})))
"""


@pytest.fixture
def sweep(tmp_path, monkeypatch, capfd):
    """`sweep toy WORDS --json` in the test's folder, into out/ unless the words say otherwise."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        out = [] if "--out" in words else ["--out", "out"]
        status = main(["sweep", "toy", *map(str, words), *out, "--json"], Registry(MODULES))
        printed, err = capfd.readouterr()
        return SimpleNamespace(status=status, err=err, **json.loads(printed or "{}"))

    return call


@pytest.fixture
def start(tmp_path):
    """The same as a program of its own, in its own process group."""
    started = []

    def start(*words, env=None, modules=MODULES):
        out = [] if "--out" in words else ["--out", "out"]
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM.format(modules), "sweep", "toy", *map(str, words), *out],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

        def end():
            printed, err = process.communicate(timeout=PATIENCE_SECONDS)
            return SimpleNamespace(status=process.returncode, err=err, **json.loads(printed or "{}"))

        process.end = end
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()


class Gate:
    """The probe's log of starts, and the files that hold its seeds back."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "starts").touch()

    def shut(self, *seeds):
        for seed in seeds:
            (self.folder / f"shut-{seed}").touch()

    def open(self):
        for path in self.folder.glob("shut-*"):
            path.unlink()

    @property
    def starts(self):
        lines = (line.split(" ", 2) for line in (self.folder / "starts").read_text().splitlines())
        return [SimpleNamespace(seed=int(seed), pid=int(pid), data=data) for seed, pid, data in lines]

    @property
    def seeds(self):
        return [start.seed for start in self.starts]

    def wait_for(self, seeds, process):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not set(seeds) <= set(self.seeds):
            assert process.poll() is None, process.end().err
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.fixture
def gate(tmp_path):
    yield (gate := Gate(tmp_path / "gate"))
    gate.open()
