"""W²R²: domain adaptation by importance-weighted optimal transport."""

from pathlib import Path

from apps.tabs.w2r2.settings import AdaptSettings, ClaimSettings
from apps.workbench import Experiment, Paper, Preset, Tab

_ROWS = {"rows": "Rows read from your two files."}

TAB = Tab(
    id="w2r2",
    title="W²R²",
    tagline="Adapt a classifier to unlabelled data, without forcing a match where there is none.",
    group="Learning under shift",
    paper=Paper(
        title="Incorporating Importance Weighting in Optimal Transport Based Domain Alignment",
        authors="Koç, Soen, Li and Sugiyama",
        url="https://proceedings.mlr.press/v306/koc26a.html",
        reported=(
            "A proof that, under gradual shift and a probabilistic margin, a lower computable bound can mean "
            "better target accuracy.",
            "Regularized W²R² beats the unweighted bound with an MLP, a ConvNet and ResNet-18, under one set "
            "of hyperparameters.",
            "It improves on the state of the art, over several distribution shifts.",
        ),
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.w2r2.transport:transport_plan",
    widgets=("plan",),
    experiments=(
        Experiment(
            id="adapt",
            title="Adapt to a shift",
            summary="Adapt one pretrained model in seven ways, and see which points the plan pairs.",
            settings=AdaptSettings,
            run="apps.tabs.w2r2.adapt:run",
            single_threaded=True,
            metrics={
                "arms.*.accuracy": "On the target rows that have a label; null if none has.",
                "arms.*.balanced_accuracy": "Mean accuracy of the target's classes; null without labels.",
                "arms.*.source_accuracy": "On a sample of the source's training rows.",
                "arms.*.margin": "M: nine source outputs in ten lie at least this far from other classes.",
                "arms.*.gradual_share": "Target points that their own class reaches in steps shorter than M.",
                "arms.*.unweighted_bound.*": "source_risk + transport + entanglement ≥ target_risk, under "
                "the balanced plan. Needs target labels.",
                "arms.*.weighted_bound.*": "The same terms, with free weights on the source.",
                **_ROWS,
                "source_rows": "Labelled rows to train on.",
                "target_rows": "Target rows predicted.",
                "classes": "Classes in the source.",
            },
            miniature={"pretraining_steps": 10, "steps": 2},
            tolerance=0.02,  # a few pictures that change sides
        ),
        Experiment(
            id="check",
            title="Check the claim",
            summary="Compare W²R² with five baselines and four ablations, with and without label shift.",
            settings=ClaimSettings,
            run="apps.tabs.w2r2.check:run",
            single_threaded=True,
            metrics={
                "arms.*.accuracy": "Target accuracy, as a mean over its seeds and all conditions.",
                "arms.*.accuracy_with_label_shift": "The same, over the conditions with label shift.",
                "arms.*.accuracy_without_label_shift": "The same, over those without.",
                "arms.*.seeds": "How many seeds the method ran on. Compare methods by the paired claims.",
                **_ROWS,
            },
            miniature={"quick": True, "pretraining_steps": 3, "steps": 1, "batch_size": 16},
            tolerance=0.01,
        ),
    ),
    presets=(
        Preset(
            id="missing-classes",
            title="Half the classes are gone",
            look_for="Drag the slider to Balanced. The absent classes must be matched too, and red edges "
            "cross the picture.",
            experiment="adapt",
            settings={"shift": "none", "label_shift": 1},
        ),
        Preset(
            id="gradual-rotation",
            title="A gradual rotation",
            look_for="Slightly turned digits form stepping stones to the rest. With no label shift and the "
            "paper's ρ₁ = 1, both bounds gain on source only.",
            experiment="adapt",
            settings={"shift": "gradual", "label_shift": 0, "source_penalty": 1},
        ),
        Preset(
            id="quarter-turn",
            title="A sudden quarter turn",
            look_for="Training leaves little transport cost, as it should. But the bound is mostly "
            "red, and every method fails.",
            experiment="adapt",
            settings={"shift": "jump", "angle": 90, "label_shift": 0},
            failure=True,
        ),
    ),
)
