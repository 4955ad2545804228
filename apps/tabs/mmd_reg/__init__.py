"""MMD-Reg: align two point clouds without matching any points."""

from pathlib import Path

from apps.tabs.mmd_reg import neural
from apps.tabs.mmd_reg.settings import AlignSettings, ClaimSettings, GradientSettings, LandscapeSettings
from apps.workbench import Experiment, Paper, Preset, Tab

_ROWS = "Finite points read from your files, if you gave any."

TAB = Tab(
    id="mmd-reg",
    title="Point-cloud registration",
    tagline="Align two 3-D scans without matching a single pair of points.",
    group="Start here",
    paper=Paper(
        title="Scalable and Differentiable Point-Cloud Registration Using Maximum Mean Discrepancy",
        authors="Crane, Afzal Maken, Lawrance, Funiak, Khosoussi, Xu and Tsuchida",
        url="https://arxiv.org/abs/2606.27818",
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.mmd_reg.solver:mmd_residual",
    widgets=("registration", *neural.WIDGETS),
    weights=neural.WEIGHTS,
    probes=("backend.libraries:load_open3d",),
    experiments=(
        Experiment(
            id="align",
            title="Align two clouds",
            summary="Move a source cloud onto a target with MMD-Reg or our auto mode, beside ICP.",
            settings=AlignSettings,
            run="apps.tabs.mmd_reg.align:align",
            single_threaded=True,
            metrics={
                "transform": "The chosen mode's 4×4 matrix, source onto target, in the clouds' units.",
                "trusted": "Whether that pose passed all four tests in `trust`, which never see the truth.",
                "trust.contact": "Whether enough of the surfaces coincide, and few clash.",
                "trust.pinned": "Whether the shared part cannot slide or spin in place.",
                "trust.unrivalled": "Whether a search found no other pose that fits about as well.",
                "trust.settled": "Whether refining the pose would barely move it.",
                "trust_seconds": "Time for those tests. In paper mode it includes the search for rivals.",
                "winner": "In auto mode, the first stage that found the pose: paper, starts or votes.",
                "source_points": "Finite points in the source.",
                "target_points": "Finite points in the target.",
                "rows": _ROWS,
                "solve_seconds": "The chosen mode's time from arrays in memory to the pose, warm.",
                "iterations": "Levenberg–Marquardt iterations of the paper's solver, over all stages.",
                "converged": "Whether its last stage reached a minimum, which may be a wrong one.",
                "scales": "The length scale of each stage that ran, in the clouds' units.",
                "arms.*.rotation_error": "Degrees from the true rotation, if that is known.",
                "arms.*.translation_error": "Distance of the source's centre from its true place, if known.",
                "arms.*.overlap": "The share of moved source points that lie on the target.",
                "arms.*.median_distance": "From a moved source point to the nearest target point.",
                "arms.*.seconds": "Time to the pose. A baseline's includes its normals.",
            },
            miniature={"points": 600},
            tolerance=0.05,
        ),
        Experiment(
            id="landscape",
            title="Loss landscape",
            summary="See how the length scale and the frequencies shape the loss of your latest alignment.",
            settings=LandscapeSettings,
            run="apps.tabs.mmd_reg.landscape:landscape",
            metrics={
                "gap": "‖estimate − exact‖ / ‖exact‖ along the slice.",
                "arms.*.valleys": "Local minima in a full turn, for exact MMD and for random features.",
            },
            live=True,
            tolerance=0.01,
        ),
        Experiment(
            id="gradient",
            title="Differentiate the solver",
            summary="Take the gradient of the solved pose, and compare it with finite differences.",
            settings=GradientSettings,
            run="apps.tabs.mmd_reg.gradient:gradient",
            single_threaded=True,
            metrics={
                "gap": "The largest relative gap between the implicit gradient and finite differences.",
                "inputs.*.gap": "The same, for each of the layer's inputs.",
            },
        ),
        *neural.EXPERIMENTS,
        Experiment(
            id="check",
            title="Check the claim",
            summary="Time the solver on growing clouds, compare it with ICP, and measure the neural basin.",
            settings=ClaimSettings,
            run="apps.tabs.mmd_reg.check:check",
            single_threaded=True,
            metrics={
                "slope": "Log-log slope of MMD-Reg's CPU time against points.",
                "exact_slope": "The same for one value of the exact MMD.",
                "rows": _ROWS,
                "arms.*.noise_error": "Geometric mean of the rotation error under noise, in degrees.",
                "arms.*.outliers_error": "The same under outliers.",
                **neural.CHECK_METRICS,
            },
            miniature={"quick": True, "trials": 2, "points": 400},
            timings=("slope", "exact_slope"),
            tolerance=0.1,
        ),
    ),
    presets=(
        Preset(
            id="scan",
            title="A real scan",
            look_for="Two cuts of a stereo scan, each missing a fifth of what the other sees. "
            "The coarse stages get close, and the fine ones finish the job.",
            experiment="align",
            settings={"shape": "motorcycle", "overlap": 0.8, "noise": 0, "points": 5000},
        ),
        Preset(
            id="clutter",
            title="Mostly clutter",
            look_for="Six points in ten are outliers. Spread evenly, they look the same from every side, so "
            "they barely pull on MMD-Reg. Switch the viewer to ICP, which pairs them up.",
            experiment="align",
            settings={"shape": "airplane", "outliers": 0.6, "angle": 50},
        ),
        Preset(
            id="upside-down",
            title="Too far to turn",
            look_for="From 150° away, the solver settles in the wrong valley. "
            "The loss landscape shows the hill between it and the truth. Now set the mode to Auto.",
            experiment="align",
            settings={"angle": 150},
            failure=True,
        ),
    ),
)
