"""What the models are scored by, and how to name and show it."""

from dataclasses import dataclass

from backend.methods.decfus.simulation import PeerArm
from backend.training.federated import Federation


@dataclass(frozen=True)
class Measure:
    key: str  # in `metrics.arms`
    noun: str
    scale: float  # from a score to the number shown
    sign: int  # 1 if higher is better

    @property
    def unit(self) -> str:
        return " (%)" if self is ACCURACY else ""

    def text(self, score: float) -> str:
        return f"{score:.1%}" if self is ACCURACY else f"{score:.3f}"

    def error(self, score: float) -> float:
        return 100 * (1 - score) if self is ACCURACY else score

    def metrics(self, arm: PeerArm) -> dict[str, float]:
        result = arm.result
        return {
            self.key: result.fused,
            f"{self.key}_before_fusion": result.trained,
            f"mean_model_{self.key}": result.mean_model,
            "consensus_distance": result.distance,
            "megabytes": arm.history[-1].bytes_sent / 1e6,
            "learning_rate": arm.method.learning_rate,
        }


ACCURACY = Measure("accuracy", "accuracy", 100, 1)
ERROR = Measure("mse", "squared error", 1, -1)


def measure_of(federation: Federation) -> Measure:
    return ERROR if federation.train.is_regression else ACCURACY
