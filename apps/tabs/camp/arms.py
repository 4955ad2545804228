"""The compared methods, with the settings that validation rows chose for each."""

from dataclasses import replace

from apps.tabs.camp.problem import Problem
from apps.tabs.camp.settings import ProblemSettings
from apps.workbench import NEUTRAL, Arms
from backend.methods.camp import CAMP, MLP, Boosting, LateFusion, Linear, SharedMetric, Training
from backend.methods.camp.constraints import NO_CONSTRAINTS
from backend.methods.camp.diagnostics import health, scores
from backend.methods.camp.training import Classifier

ARMS = Arms(
    camp="CAMP",
    unconstrained="CAMP, no constraints",
    shared_metric="One shared metric",
    mlp="MLP",
    boosting="Gradient boosting",
    late_fusion="Late fusion",
    linear="Linear probe",
    end_to_end="CAMP, end to end",
)
BLACK_BOXES = ("mlp", "boosting", "late_fusion")
ROUNDS_PER_EPOCH = 5  # of boosting, so that `epochs` bounds every method


def alone(problem: Problem) -> dict[str, str]:
    """The arm of each modality by itself, and its label."""
    return {f"{key}_only": f"{modality.title} alone" for key, modality in problem.modalities.items()}


def color(name: str) -> str:
    return ARMS.colors.get(name, NEUTRAL)


def schedule(tuned: Training, settings: ProblemSettings) -> Training:
    return replace(tuned, epochs=settings.epochs, learning_rate=settings.learning_rate or tuned.learning_rate)


def default_camp(settings: ProblemSettings, seed: int) -> CAMP:
    return CAMP(prototypes=settings.prototypes, training=schedule(CAMP.training, settings), seed=seed)


def classifiers(camp: CAMP, problem: Problem, settings: ProblemSettings) -> dict[str, Classifier]:
    """CAMP and its baselines, untrained, in an order in which they can be trained."""
    seed, joined = camp.seed, schedule(MLP.training, settings)
    single = schedule(LateFusion.MEMBERS, settings)
    members = {f"{key}_only": MLP(only=key, training=single, seed=seed) for key in problem.modalities}
    shared = schedule(SharedMetric.training, settings)
    return {
        "camp": camp,
        **members,
        "late_fusion": LateFusion(list(members.values())),
        "mlp": MLP(training=joined, seed=seed),
        "boosting": Boosting(rounds=ROUNDS_PER_EPOCH * settings.epochs, seed=seed),
        "linear": Linear(),
        "shared_metric": SharedMetric(prototypes=camp.prototypes, training=shared, seed=seed),
        "unconstrained": replace(camp, constraints=NO_CONSTRAINTS),
    }


def measure(model: Classifier, problem: Problem, settings: ProblemSettings) -> dict[str, float]:
    """A trained arm's metrics."""
    predicted = model.predict(problem.scored, balanced=settings.balanced)
    metrics = scores(predicted, problem.scored.labels) | {"parameters": model.parameter_count}
    if isinstance(model, CAMP):
        state = health(model, problem.train)
        metrics |= {"dead_prototypes": state.dead, "effective_rank": state.effective_rank}
        if not isinstance(model, SharedMetric):
            metrics["largest_gate"] = state.largest_gate
    return metrics
