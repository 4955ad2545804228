import sys
from contextlib import ExitStack, nullcontext

import pytest

from benchmarks.browser import chromium, serving
from tests.browser.expecting import PATIENCE_MS
from tests.browser.pages import THOROUGH
from tests.elsewhere import FRAMING_SITE

# With no GPU, drawing the front ends' spinners costs more than all the rest of a visit.
_WITHOUT_ANIMATIONS = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`*, ::before, ::after {
    animation-iteration-count: 1 !important;
    animation-duration: 0s !important;
    transition-duration: 0s !important;
  }`);
  document.adoptedStyleSheets.push(sheet);
}"""
_KEEP_WORKERS = {"LIVEPAPER_MAX_CARRIED_MB": "5000"}  # a new one would import everything again
_SHARED = {
    ("app.py",): ("app.py",),
    ("app.py", "--ui", "gradio"): ("app.py",),
    ("app.py", "--ui", "streamlit"): (
        *(("app.py",) if THOROUGH else ("-m", "tests.replaying")),
        *("--ui", "streamlit"),
    ),
}


@pytest.fixture(scope="session")
def browser():
    with chromium("--process-per-site", prefer_shell=True) as browser:
        yield browser


@pytest.fixture(scope="session")
def serve(tmp_path_factory):
    """serve("app.py", ...) is a context manager around a running server.

    The plain workbench starts once for each front end, so that its workers load their libraries once.
    Under Streamlit it replays stored runs, unless the tests are thorough.
    """
    shared = {}

    def start(*words, env=None):
        env = {**_KEEP_WORKERS, **(env or {})}
        return serving([sys.executable, *words], tmp_path_factory.mktemp("server") / "log", env)

    def serve(*words, env=None):
        if env or words not in _SHARED:
            return start(*words, env=env)
        if (command := _SHARED[words]) not in shared:
            shared[command] = running.enter_context(start(*command))
        return nullcontext(shared[command])

    with ExitStack() as running:
        yield serve


@pytest.fixture(scope="session")
def context_for(browser):
    """One browser profile for each server. A first page stays open, to keep the compiled scripts."""
    contexts = {}

    def context_for(server):
        if server.url not in contexts:
            contexts[server.url] = browser.new_context(
                base_url=server.url, viewport={"width": 1440, "height": 900}
            )
            contexts[server.url].set_default_timeout(PATIENCE_MS)
            contexts[server.url].add_init_script(_WITHOUT_ANIMATIONS)
            contexts[server.url].new_page().goto("livepaper/templates.json")
        return contexts[server.url]

    return context_for


@pytest.fixture
def page(context_for, server):
    """A page that fails its test on any script error and on any request that leaves the server."""
    faults = []

    def note(request):
        if request.url.startswith("http") and not request.url.startswith((server.url, FRAMING_SITE)):
            faults.append(f"request to {request.url}")

    context = context_for(server)
    page = context.new_page()
    page.on("request", note)
    page.on("pageerror", lambda error: faults.append(error.stack or error.message))
    yield page
    for opened in context.pages[1:]:
        opened.close()
    assert faults == []
