import pytest

from backend.methods.swansphere import SwanSphere


@pytest.fixture(scope="session")
def shipped():
    return SwanSphere.load()
