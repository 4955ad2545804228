import pytest

from backend.methods.vla_fixbench import Simulator


@pytest.fixture(scope="module")
def simulator():
    with Simulator(views="drawn") as simulator:
        yield simulator
