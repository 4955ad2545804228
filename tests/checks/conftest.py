"""Checks that are too slow for the suite, which does not collect them. scripts/check_fresh.sh runs them."""

import os
import socket
from pathlib import Path

import pytest

from tests.browser.conftest import browser, context_for, page  # noqa: F401


@pytest.fixture(scope="session")
def fresh():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    return Path(os.environ["LIVEPAPER_FRESH"])
