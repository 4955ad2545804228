"""Start-up time, time to the first picture and idle memory, beside a one-plot Gradio app."""

import argparse
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from playwright.sync_api import Browser

from apps.workbench.locations import ROOT
from apps.workbench.registry import Registry
from apps.workbench.terminal import table
from benchmarks.browser import chromium, serving

PEER = """
import sys, gradio as gr, plotly.graph_objects as go
with gr.Blocks(analytics_enabled=False) as blocks:
    gr.Plot(go.Figure(go.Scatter(y=[1, 3, 2]), layout={"height": 300}))
blocks.launch(server_port=int(sys.argv[-1]))
"""
PLOT = ".js-plotly-plot .main-svg"
SETTLE_SECONDS = 8


def measure(browser: Browser, command: Sequence[str], pages: dict[str, tuple[str, str]]) -> dict[str, float]:
    """`pages` gives, by label, the query to open with an empty cache and the picture to wait for."""
    with tempfile.TemporaryDirectory() as folder, serving(command, Path(folder) / "log") as server:
        figures = {"Server ready (s)": server.ready_seconds}
        time.sleep(SETTLE_SECONDS)
        figures["Idle memory (MB)"] = _megabytes(server.pid)
        for label, (query, picture) in pages.items():
            with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
                page = context.new_page()
                started = time.perf_counter()
                page.goto(server.url + query, wait_until="commit")
                page.wait_for_function("picture => document.querySelector(picture)", arg=picture, polling=20)
                figures[label] = time.perf_counter() - started
            _wait_until_idle(server.pid)
        figures["Memory after those visits (MB)"] = _megabytes(server.pid)
    return figures


def _family(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def _wait_until_idle(pid: int) -> None:
    """A visit may set a worker loading, which the next link would be charged for."""
    with suppress(psutil.NoSuchProcess):
        while any(member.cpu_percent(interval=0.2) > 50 for member in _family(pid)):
            pass


def _megabytes(pid: int) -> float:
    return sum(member.memory_info().rss for member in _family(pid)) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    pages = {"First picture, overview (s)": ("", ".lp-paper-card path")} | {
        f"First picture, link to {tab.id} (s)": (f"?tab={tab.id}", f".lp-report :is({PLOT}, [data-ready])")
        for tab in Registry()
    }
    ours, peers = defaultdict(list), defaultdict(list)
    with chromium() as browser:
        for _ in range(parser.parse_args().repeats):
            peer = measure(browser, [sys.executable, "-c", PEER], {"picture": ("", PLOT)})
            for label, value in measure(browser, [str(ROOT / "run.sh"), "serve"], pages).items():
                ours[label].append(value)
                peers[label].append(peer.get(label, peer["picture"]))
    medians = {label: (statistics.median(ours[label]), statistics.median(peers[label])) for label in ours}
    rows = [
        [label, f"{own:.3g}", f"{other:.3g}", f"{own / other:.2f}"] for label, (own, other) in medians.items()
    ]
    print(table(["Median", "Livepaper", "One-plot Gradio app", "Ratio"], rows))


if __name__ == "__main__":
    main()
