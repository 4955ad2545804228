"""What every registered tab owes a visitor. A new tab is covered without new code."""

import inspect
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from functools import partial

import pytest

from apps.workbench import CheckSettings, Figure, Widget
from apps.workbench.controls import controls_of, form_controls, validate
from apps.workbench.encoding import flatten
from apps.workbench.examples import examples_of
from apps.workbench.locations import ROOT
from apps.workbench.registry import TAB_MODULES, Registry
from apps.workbench.runner import Runner
from apps.workbench.source import equation_source
from apps.workbench.staleness import why_stale
from backend.errors import InputError

REGISTRY = Registry({**TAB_MODULES, "toy": "tests.toy"})
TABS = [REGISTRY.tab(id) for id in REGISTRY.modules]
each_tab = pytest.mark.parametrize("tab", TABS, ids=lambda tab: tab.id)
each_experiment = pytest.mark.parametrize(
    ("tab", "experiment"),
    [pytest.param(tab, item, id=f"{tab.id}-{item.id}") for tab in TABS for item in tab.experiments],
)
each_example = pytest.mark.parametrize(
    "example",
    [pytest.param(item, id=f"{tab.id}-{name}") for tab in TABS for name, item in examples_of(tab).items()],
)


def run_in(runner, example, values):
    return runner.submit(example.tab.id, example.experiment.id, values).result()


@pytest.fixture(scope="module")
def runner():
    with pytest.MonkeyPatch.context() as patch, Runner(REGISTRY) as runner:
        patch.setenv("LIVEPAPER_MAX_CARRIED_MB", "5000")  # a new worker would import everything again
        yield runner


def test_the_ui_process_loads_no_heavy_library():
    program = (
        "import sys, apps.cli; from apps.workbench.registry import Registry; list(Registry());"
        "print(*{'torch', 'open3d', 'scipy', 'pandas', 'transformers', 'gradio'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split() == []


@each_tab
def test_a_tab_has_a_lesson_presets_a_check_and_an_upload(tab):
    assert REGISTRY.tab(tab.id) is tab
    assert len(tab.presets) == 3
    assert any(preset.failure for preset in tab.presets)
    assert len(examples_of(tab)) == len(tab.experiments) + 3, "presets and experiments need distinct ids"
    assert issubclass(tab.experiment("check").settings, CheckSettings)
    assert any(control.kind == "upload" for control in controls_of(tab.experiment().settings))
    assert "$$" in tab.lesson
    assert tab.differences.strip()
    assert equation_source(tab).first_line > 0
    assert tab.id == "toy" or (ROOT / "docs" / "methods" / f"{tab.id}.md").is_file()


@each_experiment
def test_controls_are_few_explained_and_bounded(tab, experiment):
    controls = form_controls(experiment.settings)
    assert sum(not control.hints.advanced and not control.about_own_data for control in controls) <= 6
    for control in controls:
        assert control.help
        assert control.name not in {"tab", "experiment", "json", "out", "help", "from_run"}
        assert not control.hints.column_of or control.hints.column_of in experiment.settings.model_fields
        if control.kind in ("integer", "number"):
            assert None not in (control.minimum, control.maximum), control.name
            for outside in (control.minimum - 1, control.maximum * 2 + 1, "nan", "many"):
                with pytest.raises(InputError, match=re.escape(control.name)):
                    validate(experiment.settings, {control.name: outside})
    validate(experiment.settings, {control.name: control.default for control in controls})


@each_experiment
def test_text_that_can_name_a_model_a_path_or_an_address_is_the_operators(tab, experiment):
    for control in form_controls(experiment.settings):
        reaches = re.search(r"model|encoder|endpoint|folder|address|path|url", control.name) or re.search(
            r"folder|https?:|hub\b|A file from", control.help, re.IGNORECASE
        )
        assert control.hints.operator or not (control.kind == "text" and reaches), control.name
        assert control.hints.operator or not control.hints.private, control.name
        if preview := control.hints.preview:
            assert list(inspect.signature(preview).parameters) == ["path", "header"]


@each_example
def test_a_stored_run_is_small_complete_and_described(example):
    run = example.load()
    assert run.stored
    assert example.path.stat().st_size < 400_000
    assert any(isinstance(view, Figure | Widget) or view.kind in ("images", "frames") for view in run.views)
    assert all(view.widget in example.tab.widgets for view in run.views if isinstance(view, Widget))
    for name, _ in flatten(run.metrics):
        assert any(fnmatchcase(name, pattern) for pattern in example.experiment.metrics), f"describe {name}"


@each_tab
def test_the_stored_runs_compare_claim_and_feed_each_other(tab):
    examples = examples_of(tab)
    default, check = examples[tab.experiment().id].load(), examples["check"].load()
    assert len(default.metrics["arms"]) >= 2
    assert default.cover
    assert check.claims
    assert not check.settings["quick"]
    for experiment in tab.experiments:
        for hints in (
            control.hints for control in controls_of(experiment.settings) if control.kind == "artifact"
        ):
            maker = examples[hints.made_by]
            assert hints.artifact_file in [*maker.load().files, *maker.experiment.unstored]
    assert {path.stem for path in examples["check"].path.parent.iterdir()} == set(examples)


@each_tab
def test_every_verdict_short_of_holds_has_its_reason(tab):
    claims = examples_of(tab)["check"].load().claims
    assert set(tab.reasons) == {claim.id for claim in claims if claim.verdict != "holds"}, "see reasons.md"


@each_example
def test_a_stored_run_is_not_stale(example, runner):
    reason = why_stale(example, partial(run_in, runner))
    assert reason is None, f"Run `./run.sh refresh {example.tab.id} --stale`: {reason}"
