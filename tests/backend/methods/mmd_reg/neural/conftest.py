import numpy as np
import pytest

from backend.methods.mmd_reg.neural.batches import draw_batch, shape_pool


@pytest.fixture
def make_batch():
    """Clouds and labels, cut from validation shapes."""

    def make(size=3, points=96, least_kept=0.6, dtype=None):
        rng = np.random.default_rng(0)
        pool = shape_pool("validation", 6, 4 * points, rng).to(dtype)
        return draw_batch(pool, size, points, rng, least_kept=least_kept)

    return make
