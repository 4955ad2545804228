import gc
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of public test files that the repository may not carry."""
    folder = os.environ.get("LIVEPAPER_TEST_DATA")
    if not folder:
        pytest.skip("set LIVEPAPER_TEST_DATA to the folder of real test files (docs/testing.md)")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIVEPAPER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_collection_finish():
    gc.freeze()  # the imported libraries, which every full collection would walk


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and parallel workers must agree on every test's name."""
    return argname if isinstance(val, bytes) else None
