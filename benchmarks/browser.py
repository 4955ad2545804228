"""A headless Chromium and a server to point it at, for the benchmarks and the browser tests.

Run as a program, it succeeds only if a browser starts.
"""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from apps.workbench.locations import ROOT
from apps.workbench.ports import LOOPBACK

_NAMES = ("chromium", "google-chrome", "chromium-browser")
_SHELL = "chromium-headless-shell"  # the same engine, with no browser around it to take CPU
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}, EXCLUDE localhost",  # nothing leaves
    "--enable-unsafe-swiftshader",  # WebGL without a GPU
]
_START_SECONDS = 120


@contextmanager
def chromium(*flags: str, prefer_shell: bool = False) -> Iterator[Browser]:
    """`LIVEPAPER_BROWSER`, else one on the PATH, else Playwright's own."""
    names = (_SHELL, *_NAMES) if prefer_shell else (*_NAMES, _SHELL)
    found = os.environ.get("LIVEPAPER_BROWSER") or next(filter(None, map(shutil.which, names)), None)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=found, args=[*_FLAGS, *flags]) as browser,
    ):
        yield browser


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    ready_seconds: float
    log: Path


@contextmanager
def serving(
    command: Sequence[str], log: Path, env: Mapping[str, str] | None = None, usual_port: int | None = None
) -> Iterator[Server]:
    """Start `command --port N` and wait for its page. With `usual_port`, the command gets no flag."""
    with socket.create_server((LOOPBACK, 0)) as probe:  # the system's choice, so parallel tests never collide
        port = usual_port or probe.getsockname()[1]
    url, started = f"http://{LOOPBACK}:{port}/", time.perf_counter()
    with log.open("wb") as output:
        process = subprocess.Popen(
            command if usual_port else [*command, "--port", str(port)],
            cwd=ROOT,
            env={**os.environ, **(env or {})},
            stdout=output,
            stderr=output,
        )
    try:
        while not _answers(url):
            if process.poll() is not None or time.perf_counter() - started > _START_SECONDS:
                raise RuntimeError(f"The server did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield Server(url, process.pid, time.perf_counter() - started, log)
    finally:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()


def _answers(url: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10):
            return True
    except OSError:
        return False


if __name__ == "__main__":
    with chromium():
        pass
