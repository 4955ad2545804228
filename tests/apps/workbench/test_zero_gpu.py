"""The heavy lane under a stand-in for `spaces`, which pickles what goes in and out as the real one does."""

import contextvars
import pickle
import sys
from types import SimpleNamespace

import pytest

from apps.workbench.hosting import Hosting
from apps.workbench.runner import Runner
from backend.errors import InputError

VISITOR = contextvars.ContextVar("visitor", default=None)


@pytest.fixture
def loans(monkeypatch):
    """Who has borrowed the GPU, and for how long."""
    loans = []

    def gpu(duration):
        def decorate(function):
            def borrowed(*arguments):
                loans.append((VISITOR.get(), duration))
                if VISITOR.get() == "spent":
                    raise RuntimeError("You have exceeded your <b>quota</b>.")
                for event in function(*pickle.loads(pickle.dumps(arguments))):
                    yield pickle.loads(pickle.dumps(event))

            return borrowed

        return decorate

    monkeypatch.setitem(sys.modules, "spaces", SimpleNamespace(GPU=gpu))
    return loans


def submit_as(visitor, runner, experiment=None, **values):
    context = contextvars.copy_context()
    context.run(VISITOR.set, visitor)
    return context.run(runner.submit, "toy", experiment, values)


def test_heavy_runs_borrow_the_gpu_on_their_own_visitors_quota(toy_registry, toy_runner, loans, monkeypatch):
    elsewhere = toy_runner.submit("toy", None, {"seed": 4}).result()
    assert loans == []
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    with Runner(toy_registry, Hosting(public=True)) as runner:
        slow = submit_as("first", runner, behaviour="slow")
        spent, normal = submit_as("spent", runner), submit_as("third", runner, seed=4)
        next(item for item in slow.watch(0.01) if "Dawdling" in item.progress.message)
        slow.stop()
        assert slow.wait().how == "stopped"
        with pytest.raises(InputError, match="exceeded your quota"):
            spent.result()
        assert (normal.result().metrics, normal.result().views) == (elsewhere.metrics, elsewhere.views)
        assert submit_as("slider", runner, "shift").wait().how == "done"
    assert loans == [("first", 60), ("spent", 60), ("third", 60)]
