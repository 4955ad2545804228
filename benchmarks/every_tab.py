"""One visitor uses every tab in turn: the time of a tab switch, and the memory of the whole server.

The peer of a switch is the same click in a Gradio app whose tabs hold one plot each.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from gradio_client import Client
from playwright.sync_api import Browser

from apps.workbench.examples import examples_of
from apps.workbench.registry import Registry
from apps.workbench.terminal import table
from benchmarks.browser import Server, chromium, serving

PEER = """
import sys, gradio as gr, plotly.graph_objects as go
with gr.Blocks(analytics_enabled=False) as blocks, gr.Tabs(overflow_behavior="wrap"):
    for id in sys.argv[1].split(","):
        with gr.Tab(id, id=id), gr.Column(elem_id=f"paper-{id}"):
            gr.Plot(go.Figure(go.Scatter(y=[1, 3, 2]), layout={"height": 300}))
blocks.launch(server_port=int(sys.argv[-1]))
"""
# From the click to the frame after the first in which the tab shows a picture.
SWITCH = """async (id) => {
  const frame = () => new Promise(requestAnimationFrame);
  const picture = `#paper-${id} :is(.js-plotly-plot .main-svg, [data-ready], .lp-pictures)`;
  const started = performance.now();
  document.querySelector(`[role=tab][data-tab-id="${id}"]`).click();
  while (![...document.querySelectorAll(picture)].some((found) => found.checkVisibility())) await frame();
  await frame();
  return (performance.now() - started) / 1000;
}"""
READING_MS = 2500  # on each tab
LONGEST_RUN_SECONDS = 30  # of a stored run; a longer one runs as its miniature, which loads the same models


def switches(browser: Browser, server: Server, ids: Sequence[str]) -> list[list[float]]:
    """Seconds for each tab, on a first and on a second visit."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.goto(server.url)
        page.wait_for_selector("[role=tab]")
        seconds = []
        for id in [*ids, *ids]:
            page.wait_for_timeout(READING_MS)
            seconds.append(page.evaluate(SWITCH, id))
    return [seconds[: len(ids)], seconds[len(ids) :]]


def peaks(registry: Registry, server: Server, full: bool) -> dict[str, float]:
    """The most MB that the server and its workers hold during each tab's default experiment."""
    client, process, found = Client(server.url, verbose=False), psutil.Process(server.pid), {}
    for tab in registry:
        experiment = tab.experiment()
        stored = examples_of(tab)[experiment.id].load()
        values = {} if full or (stored and stored.seconds < LONGEST_RUN_SECONDS) else experiment.miniature
        job = client.submit(**values, api_name=f"/{tab.id}_{experiment.id}".replace("-", "_"))
        sizes = [0.0]
        while not job.done():
            with suppress(psutil.NoSuchProcess):
                sizes.append(sum(item.memory_info().rss for item in (process, *process.children())) / 1e6)
            time.sleep(0.1)
        job.result()
        found[tab.id] = max(sizes)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="run the long experiments at their defaults too")
    parser.add_argument("--only", choices=["switches", "memory"])
    arguments, registry = parser.parse_args(), Registry()
    ids = [tab.id for tab in registry]
    with tempfile.TemporaryDirectory() as folder:
        log, cache = Path(folder) / "log", {"LIVEPAPER_CACHE": folder}
        if arguments.only != "memory":
            with chromium() as browser:
                with serving([sys.executable, "-c", PEER, ",".join(["overview", *ids])], log) as peer:
                    theirs = switches(browser, peer, ids)
                with serving([sys.executable, "app.py"], log, cache) as server:
                    ours = switches(browser, server, ids)
            rows = [[id, *(f"{visit[index]:.2f}" for visit in ours)] for index, id in enumerate(ids)]
            medians = [
                (statistics.median(own), statistics.median(other))
                for own, other in zip(ours, theirs, strict=True)
            ]
            rows.append(
                ["Median (÷ the peer's)", *(f"{own:.2f} ({own / other:.2f})" for own, other in medians)]
            )
            print(table(["Switch to", "First visit (s)", "Second (s)"], rows), flush=True)
        if arguments.only != "switches":
            with serving([sys.executable, "app.py"], log, cache) as server:
                rows = [[id, f"{peak:.0f}"] for id, peak in peaks(registry, server, arguments.full).items()]
            print(table(["While running", "Most memory (MB)"], rows))


if __name__ == "__main__":
    main()
