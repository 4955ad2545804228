"""SaTeen, and the test-time adaptation methods that it is compared with."""

from backend.methods.sateen.adapter import Adapter, Step
from backend.methods.sateen.baselines import EATA, SAR, DeYO, NormStatistics, Source, Tent
from backend.methods.sateen.method import SaTeen, structure_score

__all__ = [
    "EATA",
    "SAR",
    "Adapter",
    "DeYO",
    "NormStatistics",
    "SaTeen",
    "Source",
    "Step",
    "Tent",
    "structure_score",
]
