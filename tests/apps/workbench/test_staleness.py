from dataclasses import replace

import pytest

from apps.workbench.examples import examples_of
from apps.workbench.execution import execute
from apps.workbench.staleness import remake, why_stale


def run(example, values):
    return list(execute(example.tab, example.experiment, values))[-1]


@pytest.fixture
def example(toy, tmp_path):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights" / "model").write_text("one")
    example = examples_of(replace(toy, assets=tmp_path, weights=("model",)))["estimate"]
    assert why_stale(example, run) == "it has not been made"
    remake(example, run)
    assert why_stale(example, run) is None
    return example


@pytest.mark.parametrize(("shift", "stale"), [(1e-6, False), (0.05, True)])
def test_a_changed_result_is_stale_and_rounding_is_not(example, monkeypatch, shift, stale):
    from tests.toy import experiments

    draw = experiments.draw
    monkeypatch.setattr(experiments, "draw", lambda *arguments: draw(*arguments) + shift)
    assert ("arms.median.error" in (why_stale(example, run) or "")) == stale


def test_changed_weights_are_stale(example):
    (example.tab.assets / "weights" / "model").write_text("two")
    assert "weights" in why_stale(example, run)


def test_changed_settings_are_stale(example):
    assert "settings" in why_stale(replace(example, settings={"size": 500}), run)


def test_a_stored_run_leaves_out_its_unstored_files_and_says_so(example):
    name = next(iter(example.load().files))
    remake(replace(example, experiment=replace(example.experiment, unstored=(name,))), run)
    assert name not in example.load().files
    assert f"Press Run to get {name}" in example.load().notes[-1]
