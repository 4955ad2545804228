"""Neural MMD-Reg's part of the registration tab. `check.py` holds its part of the claim check."""

from apps.tabs.mmd_reg.neural.settings import NeuralSettings, ScaleSettings
from apps.workbench import Experiment

_ROWS = "Finite points read from your files, if you gave any."

WEIGHTS = ("mmd-reg.safetensors",)
WIDGETS: tuple[str, ...] = ()  # none of its own: it plays its poses in the tab's "registration" viewer

CHECK_METRICS = {
    "neural.angle.*": "Success rate on unseen shape families, over all start angles, at partial overlap.",
    "neural.whole.*": "The same at full overlap, for the unsupervised form.",
    "neural.overlap.*": "Success rate over all partial overlaps, from a small start angle.",
}

EXPERIMENTS = (
    Experiment(
        id="neural",
        title="Neural MMD-Reg",
        summary="A network guesses the pose, the overlap and the length scale. The solver finishes the job.",
        settings=NeuralSettings,
        run="apps.tabs.mmd_reg.neural.align:align",
        single_threaded=True,
        metrics={
            "transform": "Neural MMD-Reg's 4×4 matrix, source onto target, in the clouds' units.",
            "scale": "The solver's ℓ, in radii. The supervised network predicts it.",
            "rows": _ROWS,
            "mask_accuracy": "The share of points whose predicted overlap is right, if the pose is known.",
            "arms.*.rotation_error": "Degrees from the true rotation, if that is known.",
            "arms.*.translation_error": "Distance of the source's centre from its true place, in radii.",
            "arms.*.overlap": "The share of moved source points that lie on the target.",
        },
        tolerance=0.1,
    ),
    Experiment(
        id="learn-scale",
        title="Learn a length scale",
        summary="Watch gradient descent choose ℓ, with gradients that pass through the solver.",
        settings=ScaleSettings,
        run="apps.tabs.mmd_reg.neural.learn_scale:learn",
        single_threaded=True,
        metrics={
            "scale": "The learned ℓ, in radii.",
            "best_scale": "The best ℓ of a sweep that uses no gradient.",
            "rows": _ROWS,
            "arms.*.loss": "Angle + ‖Δt‖² of the solved poses, at the first, the learned and the sweep's ℓ.",
        },
        miniature={"steps": 3, "pairs": 2},
        tolerance=0.05,
    ),
)
