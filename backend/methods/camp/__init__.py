"""CAMP: classify from several modalities by likeness to prototypes. The formulas are our reconstruction."""

from backend.methods.camp.baselines import MLP, Boosting, LateFusion, Linear, SharedMetric
from backend.methods.camp.cases import Cases, Encoded
from backend.methods.camp.constraints import Constraints
from backend.methods.camp.finetuning import EndToEnd
from backend.methods.camp.method import CAMP
from backend.methods.camp.training import Training

__all__ = [
    "CAMP", "MLP", "Boosting", "Cases", "Constraints", "Encoded", "EndToEnd", "LateFusion", "Linear",
    "SharedMetric", "Training",
]  # fmt: skip
