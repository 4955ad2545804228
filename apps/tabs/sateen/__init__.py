"""SaTeen: structural alignment for continual test-time adaptation."""

from pathlib import Path

from apps.tabs.sateen.settings import PRETRAINED, AdaptSettings, ClaimSettings
from apps.workbench import Experiment, Paper, Preset, Tab

_METRICS = {
    "arms.*.accuracy": "Online accuracy: each picture is scored before the model learns from it.",
    "arms.*.trusted": "The share of pictures that passed the method's filter.",
    "arms.*.trusted_accuracy": "Accuracy among those. Absent if there were none.",
    "arms.*.commonest": "The commonest answer's share in the last segment. Near 1 is a collapse.",
    "rows": "Pictures read from your zip or folder, or built-in digits to draw from.",
}

TAB = Tab(
    id="sateen",
    title="SaTeen",
    tagline="Keep a classifier working as its pictures degrade, with no labels.",
    group="Learning under shift",
    paper=Paper(
        title="SaTeen: Learning Structural Alignment for Continual Test-Time Adaptation",
        authors="Liu, Zhao, Gao and Zhang",
        url="https://openreview.net/forum?id=QYPKLGyz7K",
        reported=("The best results so far, across several scenarios of ordinary and continual adaptation.",),
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.sateen.method:structure_score",
    widgets=("shift-stream",),
    weights=("sateen.safetensors",),
    models=tuple(PRETRAINED.values()),
    experiments=(
        Experiment(
            id="adapt",
            title="Adapt to a stream",
            summary="Six methods adapt one classifier, without labels, while the corruption keeps changing.",
            settings=AdaptSettings,
            run="apps.tabs.sateen.adapt:run",
            single_threaded=True,
            metrics=_METRICS
            | {
                "arms.*.clean_accuracy": "Accuracy on a sample of uncorrupted pictures, after the stream.",
                "stream_length": "Pictures in the stream, repeats included.",
            },
            miniature={"length": 96, "corruptions": ["noise", "fog"], "warm_up": 2},
            tolerance=0.03,  # a few pictures that change sides
            unstored=("predictions.csv",),
        ),
        Experiment(
            id="check",
            title="Check the claim",
            summary="Compare SaTeen with six baselines and two ablations, over 24 paired streams.",
            settings=ClaimSettings,
            run="apps.tabs.sateen.check:run",
            single_threaded=True,
            metrics=_METRICS,
            miniature={"quick": True, "length": 64, "corruptions": ["noise"]},
            tolerance=0.02,
        ),
    ),
    presets=(
        Preset(
            id="tent-collapses",
            title="A longer stream: Tent collapses",
            look_for="Choose Tent. It learns from its own mistakes, and ends with one answer to everything.",
            experiment="adapt",
            settings={
                "length": 3000,
                "corruptions": ["noise", "blur", "fog", "impulse", "contrast"],
                "baselines": ["deyo", "tent"],
            },
        ),
        Preset(
            id="batchnorm",
            title="A BatchNorm network",
            look_for="Each batch's own statistics give most of the gain, with no gradient step at all.",
            experiment="adapt",
            settings={"network": "digits-batchnorm"},
        ),
        Preset(
            id="sorted",
            title="One class at a time",
            look_for="Each batch pushes SaTeen towards one class. At its high tuned rate, it collapses.",
            experiment="adapt",
            settings={"by_class": True},
            failure=True,
        ),
    ),
)
