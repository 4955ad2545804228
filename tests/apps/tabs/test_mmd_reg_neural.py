import io
import subprocess
import sys
from fnmatch import fnmatchcase

import numpy as np
import pytest

from apps.tabs.mmd_reg import TAB
from apps.tabs.mmd_reg.neural import CHECK_METRICS, EXPERIMENTS, protocol
from apps.tabs.mmd_reg.neural.check import merged, neural_check
from apps.tabs.mmd_reg.neural.check_report import Outcomes, neural_report
from apps.tabs.mmd_reg.settings import ClaimSettings
from apps.workbench import Context, Report
from apps.workbench.encoding import flatten
from apps.workbench.execution import execute
from apps.workbench.locations import ROOT
from backend.errors import InputError
from backend.methods.mmd_reg.neural.families import sample_family
from backend.methods.mmd_reg.pairs import cut_pair
from backend.methods.mmd_reg.poses import rotation_error

NEURAL, LEARN = EXPERIMENTS


def run(experiment, **settings):
    return list(execute(TAB, experiment, settings))[-1]


def view(report, id):
    return next(item for item in report.views if item.id == id)


def saved(path, points):
    np.savetxt(path, points)
    return path


def described(report, patterns):
    return all(any(fnmatchcase(name, pattern) for pattern in patterns) for name, _ in flatten(report.metrics))


def finish(generator):
    events = []
    while True:
        try:
            events.append(next(generator))
        except StopIteration as stop:
            return events, stop.value


@pytest.fixture
def desk():
    return 25 * sample_family("desk", 3000, np.random.default_rng(0)) + 1000


def test_the_declarations_load_no_heavy_library():
    program = "import sys, apps.tabs.mmd_reg.neural; print(*{'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split() == []


def test_the_default_shows_every_arm_and_colours_points_by_overlap():
    result = run(NEURAL)
    arms = result.metrics["arms"]
    assert arms["both"]["rotation_error"] < protocol.ROTATION < arms["solver"]["rotation_error"]
    assert [chunk["arm"] for chunk in view(result, "viewer").chunks] == list(arms)
    colours = view(result, "overlap").figure["data"][1]["marker"]["color"]
    assert len(colours) == 1024
    assert 0 <= min(colours) < 0.5 < max(colours) <= 1
    assert described(result, NEURAL.metrics)


def test_two_files_are_aligned_as_they_are(desk, tmp_path):
    pair = cut_pair(desk, np.random.default_rng(1), angle=160)
    files = {
        "source": saved(tmp_path / "a.xyz", pair.source),
        "target": saved(tmp_path / "b.xyz", pair.target),
    }
    result = run(NEURAL, form="unsupervised", **files)
    pose = np.loadtxt(io.BytesIO(result.files["transform.txt"]))
    np.testing.assert_allclose(pose, result.metrics["transform"])
    assert rotation_error(pose, pair.truth) < 4
    assert result.metrics["rows"] == 3000
    assert result.metrics["arms"]["unsupervised"].keys() == {"overlap"}
    assert "No true pose is known" in result.summary


def test_a_tiny_cloud_and_a_wrong_weight_file_are_explained(desk, tmp_path):
    with pytest.raises(InputError, match="too few for the network"):
        run(NEURAL, source=saved(tmp_path / "few.xyz", desk[:40]))
    with pytest.raises(InputError, match=r"shapes\.safetensors holds no Neural MMD-Reg weights"):
        run(NEURAL, model=ROOT / "assets" / "weights" / "shapes.safetensors")


def test_the_length_scale_is_shown_while_it_is_learned_on_an_upload(desk, tmp_path):
    settings = {"source": saved(tmp_path / "desk.xyz", desk), "steps": 4, "pairs": 2, "masks": False}
    *partial, result = (event for event in execute(TAB, LEARN, settings) if isinstance(event, Report))
    assert [len(view(report, "path").figure["data"][0]["y"]) for report in partial] == [1, 2, 3, 4, 5, 5]
    assert result.metrics["scale"] < 1.2
    assert result.metrics["rows"] == 3000
    assert described(result, LEARN.metrics)


def test_the_check_resumes_and_merges_into_a_report(desk, tmp_path):
    settings = ClaimSettings(quick=True, trials=2, points=100, source=saved(tmp_path / "desk.xyz", desk))
    events, part = finish(neural_check(settings, Context(lambda: tmp_path / "kept"), progress=(0.5, 0.9)))
    assert all(0.5 <= event.fraction < 0.9 for event in events)
    assert described(part, CHECK_METRICS)

    context = Context(lambda: tmp_path / "kept")
    assert finish(neural_check(settings, context))[1] == part
    assert context.resumed_parts == len(events)
    whole = merged(Report(summary="First.", metrics={"slope": 1}), part)
    assert whole.metrics.keys() == {"slope", "neural"}
    assert [claim.id for claim in whole.claims] == ["neural-basin", "neural-overlap", "neural-unsupervised"]


@pytest.mark.parametrize(
    ("own", "solver", "verdict"),
    [
        ((1, 0.01), (90, 0.01), "holds"),
        ((1, 0.5), (90, 0.01), "contradicted"),
        ((9, 0), (1, 0), "contradicted"),
    ],
)
def test_the_verdict_follows_from_both_errors(own, solver, verdict):
    errors = np.ones((6, 2, len(protocol.SWEEPS["angle"].arms), 2))
    errors[:, :, 0], errors[:, :, 1] = own, solver
    assert neural_report({"angle": Outcomes((0, 90), errors)}, "shapes").claims[0].verdict == verdict
