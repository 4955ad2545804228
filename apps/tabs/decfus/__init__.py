"""DecFus: serverless training that exchanges some layers and averages the others."""

from pathlib import Path

from apps.tabs.decfus.settings import ClaimSettings, TrainSettings
from apps.workbench import Experiment, Paper, Preset, Tab

_SIZES = {
    "rows": "Rows read from your table, or digits used.",
    "clients": "Clients, after small ones were merged.",
}
_TRAIN_METRICS = {
    "arms.*.accuracy": "Mean accuracy of the clients' models on all test rows, over the last 3 rounds.",
    "arms.*.accuracy_before_fusion": "The same right after local training, where the authors' code scores.",
    "arms.*.mean_model_accuracy": "Accuracy of one model: the mean of the clients' weights.",
    "arms.*.*mse*": "Regression: the same three as mean squared errors, in units of the label's variance.",
    "arms.*.consensus_distance": "Mean squared distance of the clients' weights from their mean.",
    "arms.*.megabytes": "Models and layers sent.",
    "arms.*.learning_rate": "The rate that it ran with.",
    "stable_clients": "DecFus's clients whose loss variance settled.",
    **_SIZES,
}
_CHECK_METRICS = {
    "arms.*.accuracy": "Mean accuracy of the clients' models, over the seeds and both splits.",
    "arms.*.iid_accuracy": "The same on the IID split.",
    "arms.*.non_iid_accuracy": "The same on the non-IID split.",
    "arms.*.*mse": "Regression: the same three as mean squared errors.",
    "arms.*.seeds": "Seeds that it ran on.",
    **_SIZES,
}

TAB = Tab(
    id="decfus",
    title="DecFus",
    tagline="Train with no server: swap the layers on which neighbours disagree, and average the rest.",
    group="Learning under shift",
    paper=Paper(
        title="DecFus: Decentralized Layer-wise Fusion with Dynamic Exploration and Exploitation",
        authors="Yang et al.",
        url="https://github.com/Ublgod/DecFus-ICML2026",
        reported=(
            "More accurate than centralized and decentralized methods, on IID and on non-IID data.",
            "A proof of convergence that does not need a doubly stochastic mixing matrix.",
        ),
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.decfus.method:layer_scores",
    widgets=("fusion",),
    experiments=(
        Experiment(
            id="train",
            title="Train on a graph",
            summary="Train DecFus and five baselines side by side, and watch the layers travel.",
            settings=TrainSettings,
            run="apps.tabs.decfus.train:run",
            single_threaded=True,
            metrics=_TRAIN_METRICS,
            miniature={"rounds": 2},
            tolerance=0.01,
        ),
        Experiment(
            id="check",
            title="Check the claim",
            summary="Compare DecFus with baselines and ablations, on IID and non-IID data.",
            settings=ClaimSettings,
            run="apps.tabs.decfus.check:run",
            single_threaded=True,
            metrics=_CHECK_METRICS,
            miniature={"quick": True, "rounds": 1, "clients": 3, "hidden": 8},
            tolerance=0.01,
        ),
    ),
    presets=(
        Preset(
            id="one-rate",
            title="One learning rate for all",
            look_for="As the authors compare. At one low rate, exchange's noise helps, and DecFus leads.",
            experiment="train",
            settings={"learning_rate": 0.06, "split": "iid"},
        ),
        Preset(
            id="ring",
            title="A ring of neighbours",
            look_for="With two neighbours each, the mixing matrix is a narrow band. The clients drift apart.",
            experiment="train",
            settings={"graph": "ring"},
        ),
        Preset(
            id="never-average",
            title="Never stop exploring",
            look_for="Every layer comes from the least similar neighbour. DecFus falls far behind averaging.",
            experiment="train",
            settings={"start_cutoff": 1.0, "end_cutoff": 1.0, "probability": 1.0},
            failure=True,
        ),
    ),
)
