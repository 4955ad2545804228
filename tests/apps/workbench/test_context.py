import numpy as np

from apps.workbench import Context


def test_recall_gives_what_an_earlier_run_remembered(tmp_path):
    first, second = Context(lambda: tmp_path), Context(lambda: tmp_path)
    assert first.recall("part") is None
    first.remember("part", lambda: np.arange(2))
    first.remember("nothing", lambda: None)
    assert second.recall("part") == [0, 1]
    assert second.remember("nothing", lambda: "computed again") is None
    assert (first.resumed_parts, second.resumed_parts) == (0, 2)
