"""`livepaper sweep`: any experiment over a grid of settings and seeds, here or on a Ray cluster."""

from apps.sweeps.command import sweep

__all__ = ["sweep"]
