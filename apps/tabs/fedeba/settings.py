from typing import Literal, get_args

from apps.tabs.shared.federated_settings import ScoredRows, TableSettings, scored_rows
from apps.workbench import Arms, CheckSettings, Settings, setting

ARMS = Arms(
    fedeba="FedEBA+",
    fedavg="FedAvg",
    qffl="q-FFL",
    afl="AFL",
    term="TERM",
    fedfv="FedFV",
    propfair="PropFair",
    weights_only="Weights only",
    alignment_only="Alignment only",
    practical="Practical",
)
LEADS = ("fedeba", "fedavg")  # the pair that every run compares
FairBaseline = Literal["qffl", "afl", "term", "fedfv", "propfair"]
FAIR_BASELINES: tuple[FairBaseline, ...] = get_args(FairBaseline)


class _SamplingSettings(Settings):
    """A class of their own, so that the form shows them above the upload."""

    split: Literal["shards", "dirichlet"] = setting(
        "shards",
        "Split of the digits",
        "How the built-in digits are dealt. A table ignores it.",
        labels={"shards": "Two shards each", "dirichlet": "Dirichlet mix"},
    )
    clients_per_round: int = setting(
        10,
        "Clients per round",
        "How many the server draws, or all if there are fewer.",
        ge=1,
        le=500,
        log=True,
    )


class ProblemSettings(TableSettings, _SamplingSettings):
    """The data, the model and the schedule, which all methods share."""

    clients: int = setting(
        20, "Clients", "How many to make, unless a column names them.", ge=2, le=100, step=1, advanced=True
    )
    concentration: float = setting(
        0.3,
        "Dirichlet concentration",
        "Lower gives each client fewer labels.",
        ge=0.01,
        le=100,
        log=True,
        advanced=True,
    )
    rounds: int = setting(
        80, "Rounds", "How often the server merges the clients' work.", ge=1, le=1000, log=True, advanced=True
    )
    local_steps: int = setting(
        10, "Local steps K", "A client's SGD steps in one round.", ge=1, le=50, step=1, advanced=True
    )
    batch_size: int = setting(
        16, "Batch size", "Rows in one local step.", ge=1, le=256, log=True, advanced=True
    )
    hidden: int = setting(
        32,
        "Hidden units",
        "In each of two layers. 0 gives a linear model.",
        ge=0,
        le=256,
        step=8,
        advanced=True,
    )
    score_on: ScoredRows = scored_rows()


class MethodSettings(Settings):
    """FedEBA+'s own settings, and what only the dashboard varies."""

    temperature: float | None = setting(
        None,
        "Temperature τ",
        "Lower favours the worst clients more. Empty takes the tuned value.",
        ge=0.001,
        le=1000,
    )
    alignment: float = setting(
        0.5, "Alignment α", "The fair gradient's part in each local step. 0 is off.", ge=0, le=1, step=0.05
    )
    entropy_weights: bool = setting(
        True, "Maximum-entropy weights", "Off weighs the clients by the prior alone."
    )
    corrupt_clients: int = setting(
        0, "Corrupt clients", "How many clients train on random labels.", ge=0, le=10, step=1
    )
    baselines: tuple[FairBaseline, ...] = setting(
        FAIR_BASELINES,
        "Fair baselines",
        "They run beside FedEBA+ and FedAvg.",
        labels=ARMS.labels,
        advanced=True,
    )
    learning_rate: float | None = setting(
        None,
        "Learning rate",
        "One rate for all methods. Empty gives each its tuned rate.",
        ge=1e-5,
        le=100,
        advanced=True,
    )
    practical: bool = setting(
        False, "Practical variant", "Estimate the fair gradient, and send no more than FedAvg.", advanced=True
    )
    fair_angle: float = setting(
        0.0,
        "Fair angle θ",
        "Skip the fair gradient when the losses are within this many degrees of equal.",
        ge=0,
        le=90,
        step=1,
        advanced=True,
    )
    prior: Literal["data", "uniform"] = setting(
        "data",
        "Prior π",
        "The weights when all losses are equal.",
        labels={"data": "share of the data"},
        advanced=True,
    )
    weigh_at: Literal["local", "global"] = setting(
        "local",
        "Weigh updates by the loss of",
        "The paper measures each client's loss after its local steps.",
        labels={"local": "the client's model", "global": "the server's model"},
        advanced=True,
    )
    against: Literal["rounds", "megabytes"] = setting(
        "rounds", "Plot progress against", "FedEBA+ sends twice as much per round.", advanced=True
    )


class DashboardSettings(ProblemSettings, MethodSettings):
    pass


class ClaimSettings(ProblemSettings, CheckSettings):
    pass


class RegressionSettings(Settings):
    temperature: float = setting(
        2.0, "Temperature τ", "Lower favours the worst clients more.", ge=0.2, le=50, log=True
    )
    outliers: int = setting(
        3, "Unusual clients", "Of 12. Their line differs from the rest.", ge=0, le=6, step=1
    )
    distance: float = setting(2.0, "Distance", "How far their line lies from the rest.", ge=0, le=3, step=0.1)
    alignment: float = setting(
        0.5,
        "Alignment α",
        "The fair gradient's part in each local step.",
        ge=0,
        le=1,
        step=0.05,
        advanced=True,
    )
    noise: float = setting(
        0.3, "Noise", "The labels' standard deviation about the line.", ge=0, le=1, step=0.05, advanced=True
    )
