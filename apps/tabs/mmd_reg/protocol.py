"""What the claim check runs and how it judges. Each change to it is committed before it is run."""

from dataclasses import dataclass

TEST_STREAM = 2026  # seeds the check's shapes apart from those on which the defaults were chosen

# Cost: one whole solve on all points, at one scale. "Linear" means a log-log slope within 0.1 of 1.
COST_SCALE = 0.4
COST_FEATURES = 128
COST_NOISE = 0.01
SLOPE_MARGIN = 0.1

# Accuracy: each trial is a new shape, turned by 30°, at every level of each stress.
# A claim compares the paper's equal weights with point-to-point ICP, by the mean over the levels
# after the first of log₁₀(error ratio). It holds if that is below 0.
ANGLE = 30.0
LEVELS = {"noise": (0.0, 0.02, 0.05, 0.1), "outliers": (0.0, 0.2, 0.4, 0.6)}
NOISE_WITH_OUTLIERS = 0.01
CLAIM_ARMS = ("mmd_equal", "icp")
SMALLEST_ERROR = 1e-3  # degrees; smaller errors count as this, so that a ratio stays finite


@dataclass(frozen=True)
class Size:
    cost_trials: int
    solver_points: tuple[int, ...]
    exact_points: tuple[int, ...]
    icp_trials: int  # ICP is drawn for scale, and no verdict rests on it
    accuracy_trials: int


FULL = Size(10, (10_000, 32_000, 100_000, 320_000, 1_000_000), (2_500, 5_000, 10_000), 1, 30)
QUICK = Size(5, (10_000, 32_000, 100_000), (1_000, 2_000, 4_000), 1, 8)
