"""CAMP: explainable classification from complementary modalities."""

from pathlib import Path

from apps.tabs.camp.settings import IMAGE_MODEL, TEXT_MODEL, ClaimSettings, ExplainSettings
from apps.workbench import Experiment, Paper, Preset, Tab

_METRICS = {
    "arms.*.accuracy": "Accuracy on the test rows. Arms such as text_only have one modality.",
    "arms.*.balanced_accuracy": "The mean over the classes of each one's recall.",
    "arms.*.macro_f1": "The mean over the classes of each one's F1.",
    "arms.*.parameters": "Trainable parameters. For boosting, a bound on its thresholds and leaves.",
    "arms.*.dead_prototypes": "The share of prototypes that win under 1% of their class's training cases.",
    "arms.*.effective_rank": "e to the entropy of the prototypes' singular values.",
    "arms.*.largest_gate": "The mean gate of the modality that gets most, with classes weighed equally.",
    "rows": "Rows read from your table, or parcels generated.",
}
_MINIATURE = {"parcels": 100, "epochs": 1}
_TOLERANCE = 0.06  # one of a miniature's 20 test cases, or of its 20 prototypes

TAB = Tab(
    id="camp",
    title="CAMP",
    tagline="Classify from a picture, a text and a table together, and point to the cases it looks like.",
    group="Learning under shift",
    paper=Paper(
        title="CAMP: Coherent Alignment of Multimodal Prototypes for Explainable Complementary Learning",
        authors="Lopez Pellicer et al.",
        url="https://proceedings.mlr.press/v306/pellicer26a.html",
        reported=(
            "On 16 public data sets, under 1M trainable parameters match or beat AutoML models of over 100M.",
            "Tuned end to end, it sets the state of the art.",
            "Proofs that the constraints rule out dominance and collapse, at no cost in expressivity.",
            "By a third party's summary, the assignment constraint cuts dead prototypes from 26.6% to 2.3%.",
        ),
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.camp.network:class_logits",
    widgets=("lookalikes",),
    models=(TEXT_MODEL, IMAGE_MODEL),
    experiments=(
        Experiment(
            id="explain",
            title="Look-alikes",
            summary="Train CAMP beside its baselines, and see which real cases each decision rests on.",
            settings=ExplainSettings,
            run="apps.tabs.camp.explain:run",
            preload="apps.tabs.camp.problem:preload",
            single_threaded=True,
            metrics=_METRICS
            | {
                "modalities.*.gate": "The modality's mean gate in CAMP.",
                "modalities.*.accuracy_without": "CAMP's accuracy with the modality removed.",
                "frozen_parameters": "Parameters of the frozen encoders.",
            },
            miniature=_MINIATURE,
            tolerance=_TOLERANCE,
        ),
        Experiment(
            id="check",
            title="Check the claim",
            summary="Compare CAMP with black boxes, single modalities and ablations, over paired seeds.",
            settings=ClaimSettings,
            run="apps.tabs.camp.check:run",
            single_threaded=True,
            metrics=_METRICS,
            miniature={"quick": True, **_MINIATURE},
            tolerance=_TOLERANCE,
        ),
    ),
    presets=(
        Preset(
            id="crossed",
            title="A rule that is not a sum",
            look_for=(
                "Desk B takes parcels that are far or heavy, but not both. Late fusion cannot say that. "
                "Several prototypes can, and here they need the constraints. Run it again with one a class."
            ),
            experiment="explain",
            settings={"rule": "crossed"},
        ),
        Preset(
            id="crowd",
            title="Watch prototypes die",
            look_for="Eight a class, learnt slowly. In the maps below, many die without the constraints: ×.",
            experiment="explain",
            settings={"prototypes": 8, "learning_rate": 0.001},
        ),
        Preset(
            id="noise",
            title="Add a useless modality",
            look_for=(
                "The gates do not shut the noise out. CAMP memorises it and falls behind late fusion, and "
                "does better with the noise switched off."
            ),
            experiment="explain",
            settings={"noise_modality": True},
            failure=True,
        ),
    ),
)
