"""Load every compiled loop, so that no timing includes it. A machine's first run compiles them."""

from functools import cache

import numpy as np

from backend.methods.mmd_reg.auto.surfaces import build_levels
from backend.methods.mmd_reg.auto.voting import vote
from backend.methods.mmd_reg.clouds import Extent
from backend.methods.mmd_reg.planning import Options
from backend.methods.mmd_reg.registration import register
from backend.methods.mmd_reg.weighting import estimated_radii


@cache
def warm_up() -> None:
    points = np.random.default_rng(0).normal(size=(64, 3))
    estimated_radii(points, Extent.of(points))
    vote(build_levels(register(points, points[1:], Options(max_iterations=1, device="cpu")).plan).coarse)
