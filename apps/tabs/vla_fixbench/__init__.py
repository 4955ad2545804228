"""VLA-FixBench: a judge diagnoses a faulty robot, and repairs it by rolling it back."""

from pathlib import Path

from apps.tabs.vla_fixbench.settings import (
    EPISODES_FILE,
    ClaimSettings,
    EvaluateSettings,
    PlaySettings,
    RepairSettings,
)
from apps.workbench import Experiment, Paper, Preset, Tab

_ROWS = {"rows": "Episodes read from your file."}
_LOOP = {
    "success": "The share of runs that end with the named block on the plate, and have no invalid answer.",
    "rescued": "Runs that fail alone and succeed with this judge.",
    "spoiled": "Runs that succeed alone and fail with this judge.",
    "interventions": "Repairs carried out.",
    "invalid": "Answers that could not be read or carried out.",
    "actions": "Mean actions in a run, undone ones included.",
}
_ARMS = {f"arms.*.{name}": meaning for name, meaning in _LOOP.items()}
_STUDY = {
    **_ARMS,
    "arms.*.success_with_fault": "Success among runs with an injected fault.",
    "arms.*.success_without_fault": "Success among the others.",
    **_ROWS,
}
_TRACKS = {
    "arms.*.static.fault_type": "Accuracy over the six fault types and none.",
    "arms.*.static.severity.*": "Accuracy of the severity, within that true level. Null with no case.",
    "arms.*.static.subtasks": "Accuracy of the three subtask bits.",
    "arms.*.dynamic.stop": "The share of stops from 1 frame before the reference to 3 after.",
    "arms.*.dynamic.rollback": "The share of rollbacks from 2 frames before the reference to 1 after.",
    "arms.*.dynamic.aa.*": "Where that axis needs an offset: the share that have one.",
    "arms.*.dynamic.dc.*": "The share that also have the right sign.",
    "arms.*.dynamic.ma.*": "The share that have the exact value.",
    "arms.*.dynamic.false_corrections": "The share of axes that need no offset and get one.",
    "arms.*.realtime.recall": "The share of the oracle's alarms that the judge raises.",
    "arms.*.realtime.precision": "The share of the judge's alarms that the oracle raises.",
    "arms.*.realtime.f2": "Their F-score, with recall weighted four times.",
    "arms.*.realtime.false_positive_rate": "The share of other pauses at which it raises one.",
    "arms.*.realtime.loop_seconds": "A pause's simulated running and rollback, plus measured judging.",
}
_TINY = {"episodes": 3, "views": "drawn"}

TAB = Tab(
    id="vla-fixbench",
    title="VLA-FixBench",
    tagline="Stop a failing robot, wind it back a moment, and nudge it the right way.",
    group="Agents",
    paper=Paper(
        title="Can VLMs Diagnose and Recover from VLA Manipulation Faults?",
        authors="Yan et al.",
        url="https://proceedings.mlr.press/v306/yan26r.html",
        reported=(
            "Human experts, as an upper bound, raise success by 13% on LIBERO and 35% on real robots. "
            "The LIBERO table's rows differ by 10.25 points, which is 13.7% in relative terms.",
            "On LIBERO every VLM judge averages below the policy alone.",
            "On the real robot, GPT-5.2 has recall 0.857, a false-positive rate of 0.757, and no success.",
            "A restart beats no repair, and loses to a well-placed rollback.",
        ),
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.vla_fixbench.simulator:corrected",
    widgets=("fixbench",),
    weights=("vla-fixbench.safetensors",),
    experiments=(
        Experiment(
            id="repair",
            title="Repair a robot",
            summary="Faults strike a simulated robot. Each judge may stop it, roll it back and correct it.",
            settings=RepairSettings,
            run="apps.tabs.vla_fixbench.repair:run",
            metrics=_STUDY,
            single_threaded=True,
            miniature=_TINY,
        ),
        Experiment(
            id="play",
            title="Be the expert",
            summary="Watch one run, blind, and repair it yourself.",
            settings=PlaySettings,
            run="apps.tabs.vla_fixbench.play:run",
            metrics=_ARMS | {"reference*": "The generated label: the oracle's repair, if it saves the run."},
            single_threaded=True,
            miniature={"views": "drawn", "answer": "none"},
        ),
        Experiment(
            id="evaluate",
            title="FaultEval",
            summary="Score judges on the static, dynamic and real-time tracks, and export the episodes.",
            settings=EvaluateSettings,
            run="apps.tabs.vla_fixbench.evaluate:run",
            metrics=_TRACKS | _ARMS | _ROWS,
            miniature=_TINY | {"vlm": False},
            unstored=(EPISODES_FILE,),
        ),
        Experiment(
            id="check",
            title="Check the claim",
            summary="Fresh episodes: does ideal feedback help, and does a rollback beat a restart?",
            settings=ClaimSettings,
            run="apps.tabs.vla_fixbench.check:run",
            metrics=_STUDY,
            single_threaded=True,
            miniature=_TINY,
        ),
    ),
    presets=(
        Preset(
            id="bumped",
            title="A bumped camera",
            look_for="The fault lasts, so a restart misses again. A well-placed offset can work.",
            experiment="repair",
            settings={"fault": "camera_shift", "persistence": "lasting", "episodes": 60},
        ),
        Preset(
            id="healthy",
            title="Nothing to fix",
            look_for="With no fault, a judge can only do harm. Count the runs that are spoiled.",
            experiment="repair",
            settings={"fault": "none", "episodes": 60},
        ),
        Preset(
            id="small-vlm",
            title="A small VLM as judge",
            look_for="SmolVLM-256M reads the frames. Compare it with the trivial judges.",
            experiment="evaluate",
            settings={"vlm": True, "episodes": 12},
            failure=True,
        ),
    ),
)
