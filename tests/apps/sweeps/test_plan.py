"""Grids and cells. Nothing here runs an experiment."""

import json
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.cli import main
from apps.sweeps.grid import read_grid
from apps.sweeps.plan import make_plan
from apps.workbench.controls import controls_of, form_controls
from apps.workbench.examples import examples_of
from apps.workbench.registry import Registry
from backend.errors import InputError
from backend.installation import ROOT
from tests.sweep_tab import TAB

PROBE = TAB.experiment("probe")


def plan(*assignments, seeds=None, **fixed):
    return make_plan(TAB, PROBE, fixed, read_grid(PROBE, assignments), seeds)


@pytest.mark.parametrize(
    ("assignment", "values"),
    [
        ("outliers=0.1, 0.10,.3", [0.1, 0.3]),
        ("centred=true,FALSE", [True, False]),
        ("spread=,2", [None, 2.0]),
        ("arms=median+MEAN,mean", [["median", "mean"], ["mean"]]),
        ("more=a+b,", [["a", "b"], []]),
        ('more=[["a+b", "c, d"]]', [["a+b", "c, d"]]),
        ('caption=["one, two", "x=y"]', ["one, two", "x=y"]),
        ("seeds=20", [20]),
    ],
)
def test_every_kind_of_setting_can_be_swept(assignment, values):
    assert [cell.settings[assignment.partition("=")[0]] for cell in plan(assignment).cells] == values


def test_seeds_count_up_from_the_seed_or_are_listed():
    cells = plan("size=10,20", seeds=2, seed="5").cells
    assert [(cell.seed, cell.point["size"]) for cell in cells] == [(5, 10), (5, 20), (6, 10), (6, 20)]
    listed = plan("seed=0,1000")
    assert ([cell.seed for cell in listed.cells], listed.swept) == ([0, 1000], [])


def test_a_cell_is_the_same_however_it_was_asked_for():
    ways = [plan("size=50", "outliers=0.2"), plan("outliers=.20", size="50"), plan(size=50)]
    assert len({way.cells[0].id for way in ways}) == 1


def test_uploads_of_one_name_are_told_apart(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "data.csv").write_text(f"{folder}\n1\n")
    cells = plan(f"data={tmp_path}/a/data.csv,{tmp_path}/b/data.csv,").cells
    assert len({cell.point["data"] for cell in cells}) == len({cell.id for cell in cells}) == 3


def test_new_weights_under_an_old_name_make_new_cells(tmp_path):
    ids = set()
    for weights in ("old", "new", "old"):
        (tmp_path / "weights").write_text(weights)
        ids.add(plan(model=str(tmp_path)).cells[0].id)
    assert len(ids) == 2


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--grid size=10,5", "Sample size (size) is 5"),
        ("--grid sise=10", "Did you mean size?"),
        ("--grid size", "Give SETTING=A,B,C"),
        ("--grid size=10 --grid size=20", "twice"),
        ("--grid size=10 --size 20", "both as a flag and in --grid"),
        ("--grid caption=[a,b", "not a JSON list"),
        ("--grid data=absent.csv", "absent.csv (data) does not exist"),
        ("--grid seed=1,2 --seeds 2", "Both --seeds and"),
        ("--seed 2147483647 --seeds 2", "Seed (seed) is 2147483648"),
        ("--seeds 0", "Give 1 or more"),
        ("--seeds 99999999999999", "LIVEPAPER_MAX_SWEEP_CELLS"),
        ("--jobs 0", "Give 1 or more"),
        ("--gpus 1", "Add --ray local"),
        ("--gpus 1.5 --ray local", "a whole number"),
        ("--gpus nan --ray local", "a whole number"),
        ("--from absent.zip", "takes nothing from an earlier run"),
        ("--colour red", "does not take --colour"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(sweep, tmp_path, words, said):
    refused = sweep(*words.split())
    assert (refused.status, said in refused.err) == (2, True), refused.err
    assert list(tmp_path.iterdir()) == []


_JSON = st.recursive(st.none() | st.booleans() | st.floats() | st.text(max_size=4), st.lists, max_leaves=4)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["size", "arms", "more", "centred", "caption", "spread", "seed", "data", "behaviour"]),
    st.text('01,+[]" .-atrue\0', max_size=10) | st.lists(_JSON, max_size=2).map(json.dumps),
)
def test_any_grid_gives_cells_or_a_refusal(name, text):
    try:
        cells = plan(f"{name}={text}").cells
    except InputError as error:
        assert name in str(error)
    else:
        assert cells


def test_every_experiment_can_be_swept_over_all_its_settings():
    for tab in Registry():
        for experiment in tab.experiments:
            controls = form_controls(experiment.settings)
            grid = read_grid(experiment, [f"{item.name}={json.dumps([item.default])}" for item in controls])
            swept, plain = (make_plan(tab, experiment, {}, values).cells[0] for values in (grid, {}))
            assert swept.id == plain.id, (tab.id, experiment.id)


def test_the_commands_for_scaling_are_valid_and_cover_every_paper(tmp_path, monkeypatch, capsys):
    """The reader's own files are under data/, and empty ones stand in for them."""
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "scaling.md").read_text(encoding="utf-8").replace("\\\n", " ")
    for name in re.findall(r"\bdata/[\w./-]*\w", page):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    commands = [shlex.split(line) for line in re.findall(r"\./run\.sh (sweep [a-z].*)", page)]
    for words in commands:
        if "--from" in words:
            tab = Registry().tab(words[1])
            controls = controls_of(tab.experiment(words[2]).settings)
            files = {item.hints.artifact_file: b"" for item in controls if item.kind == "artifact"}
            run = examples_of(tab)[words[2]].load().model_copy(update={"files": files})
            run.save(words[words.index("--from") + 1])
        assert main([*words, "--dry-run"]) == 0, (words, capsys.readouterr().err)
    assert {words[1] for words in commands} == set(Registry().modules)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
