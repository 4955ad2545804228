from typing import Literal, Self

from pydantic import model_validator

from apps.tabs.shared.federated_settings import ScoredRows, TableSettings, scored_rows
from apps.workbench import Arms, CheckSettings, Settings, setting

ARMS = Arms(
    decfus="DecFus",
    exchange="Exchange",
    averaging="Averaging",
    fedavg="Central FedAvg",
    weighted="Averaging by size",
    local="Local only",
    same_rate="Averaging at DecFus's rate",
    no_transition="No transition",
    timer="Transition by timer",
    random_groups="Random groups",
)
COMPARED = ("decfus", "averaging", "weighted", "exchange", "fedavg", "local")
SplitName = Literal["dirichlet", "iid", "shards"]


class ProblemSettings(TableSettings):
    """The data, the graph, the model and the schedule, which all methods share."""

    graph: Literal["paper", "ring", "random", "complete"] = setting(
        "paper",
        "Graph",
        "Who talks to whom. The paper's has ten clients with four neighbours each.",
        labels={"paper": "The paper's", "ring": "Ring", "random": "Random", "complete": "Complete"},
    )
    concentration: float = setting(
        0.5, "Dirichlet concentration", "Lower gives each client fewer labels.", ge=0.01, le=100, log=True
    )
    edges: str = setting(
        "",
        "Your own graph",
        "Edges such as 1-2, 2-3, 3-1. They replace the graph.",
        max_length=20_000,
        advanced=True,
    )
    degree: int = setting(
        4, "Degree", "The mean number of neighbours in a random graph.", ge=2, le=20, step=1, advanced=True
    )
    clients: int = setting(
        10, "Clients", "How many to make, unless a column names them.", ge=2, le=100, step=1, advanced=True
    )
    rounds: int = setting(
        200, "Rounds", "How often the clients train and then meet.", ge=1, le=1000, log=True, advanced=True
    )
    local_steps: int = setting(
        5, "Local steps", "A client's SGD steps in one round.", ge=1, le=50, step=1, advanced=True
    )
    batch_size: int = setting(
        16, "Batch size", "Rows in one local step.", ge=1, le=256, log=True, advanced=True
    )
    hidden: int = setting(48, "Hidden units", "In each hidden layer.", ge=8, le=256, step=8, advanced=True)
    depth: int = setting(
        4,
        "Hidden layers",
        "Each adds two tensors to rank: weights and biases.",
        ge=1,
        le=8,
        step=1,
        advanced=True,
    )
    learning_rate: float | None = setting(
        None,
        "Learning rate",
        "One rate for all methods, as in the authors' code. Empty gives each its tuned rate.",
        ge=1e-5,
        le=100,
        advanced=True,
    )
    momentum: float = setting(0.5, "Momentum", "Of the local SGD.", ge=0, le=0.95, step=0.05, advanced=True)
    score_on: ScoredRows = scored_rows()


class FusionSettings(Settings):
    """DecFus's own settings, and the split, which the check varies by itself."""

    start_cutoff: float = setting(
        0.75, "Cutoff while exploring", "About the share of layers exchanged at first.", ge=0, le=1, step=0.05
    )
    end_cutoff: float = setting(
        0.25,
        "Cutoff while exploiting",
        "The same share, once the losses have settled.",
        ge=0,
        le=1,
        step=0.05,
    )
    probability: float = setting(
        0.4,
        "Probability p",
        "How often an exchanged layer comes from the least similar neighbour.",
        ge=0,
        le=1,
        step=0.05,
    )
    split: SplitName = setting(
        "dirichlet",
        "Split of the data",
        "A table follows its client column, unless you choose IID.",
        labels={"dirichlet": "Non-IID: Dirichlet", "iid": "IID", "shards": "Non-IID: two shards each"},
    )
    tolerance: float = setting(
        0.3,
        "Stability tolerance",
        "How steady the loss variance must be before a client starts to exploit.",
        ge=0,
        le=2,
        step=0.05,
        advanced=True,
    )
    trigger: Literal["variance", "timer"] = setting(
        "variance",
        "Start the transition by",
        "The timer is an ablation: it starts after a fifth of the rounds.",
        labels={"variance": "the loss variance", "timer": "a timer"},
        advanced=True,
    )
    groups: Literal["cosine", "random"] = setting(
        "cosine", "Choose the exchanged layers by", "Random is an ablation.", advanced=True
    )
    exchange: bool = setting(True, "Exchange layers", "Off averages every layer, by size.", advanced=True)

    @model_validator(mode="after")
    def _the_cutoff_falls(self) -> Self:
        if self.end_cutoff > self.start_cutoff:
            raise ValueError("end_cutoff is above start_cutoff, but the cutoff only falls. Lower end_cutoff.")
        return self


class TrainSettings(ProblemSettings, FusionSettings):
    pass


class ClaimSettings(ProblemSettings, CheckSettings):
    pass
