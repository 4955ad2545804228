"""W²R²: adapt a classifier to an unlabelled target by importance-weighted optimal transport."""

from backend.methods.w2r2.baselines import DANN, JUMBOT, DeepJDOT, SourceOnly
from backend.methods.w2r2.method import W2R2, WRR
from backend.methods.w2r2.training import Schedule, Trainer, adapt
from backend.methods.w2r2.transport import transport_plan

__all__ = [
    "DANN", "JUMBOT", "W2R2", "WRR", "DeepJDOT", "Schedule", "SourceOnly", "Trainer", "adapt",
    "transport_plan",
]  # fmt: skip
