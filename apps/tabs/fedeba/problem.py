"""From settings to a simulation."""

import math
from collections.abc import Mapping
from dataclasses import replace

from apps.tabs.fedeba.settings import ProblemSettings
from apps.workbench import has_header
from backend.limits import ROUND_MEGABYTES
from backend.methods.fedeba.recipe import SCHEDULE, Kind, small_model
from backend.training.federated import Federation, Method, Simulation, mnist_federation

TEST_ROWS_PER_ROUND = 10_000  # A larger test set is scored less often, except in the final rounds.


class Problem:
    """The built-in digits, or the visitor's table, which is read once and dealt anew for each seed."""

    def __init__(self, settings: ProblemSettings) -> None:
        self.settings = settings
        self.table = None
        if settings.data:
            from backend.data.tables import read_table  # The digits need no pandas.

            self.table = read_table(settings.data, header=has_header(settings.header))

    def federation(self, seed: int) -> Federation:
        settings = self.settings
        if self.table is None:
            federation = mnist_federation(
                clients=settings.clients,
                split=settings.split,
                concentration=settings.concentration,
                seed=seed,
            )
        else:
            from backend.training.federated.tables import table_federation

            client = self.table.column(settings.client) if settings.client else None
            names = list(map(str, self.table.frame.columns))
            last = next((name for name in reversed(names) if name != client), names[-1])
            federation = table_federation(
                self.table,
                settings.label or last,
                settings.client,
                task=settings.task,
                clients=settings.clients,
                concentration=settings.concentration,
                seed=seed,
            )
            if not settings.label:
                guess = f"No label was chosen, so the last free column, {last[:40]!r}, is the label."
                federation = replace(federation, notes=(guess, *federation.notes))
        return federation.for_validation(seed) if settings.score_on == "validation" else federation

    def kind(self, federation: Federation) -> Kind:
        """Which tuned settings apply."""
        if self.table is None:
            return "digits"
        return "regression" if federation.train.is_regression else "classification"

    def simulation(
        self, federation: Federation, methods: Mapping[str, Method], seed: int, *, curves: bool
    ) -> Simulation:
        """With `curves`, rounds are scored along the way and not only at the end."""
        settings = self.settings
        schedule = replace(
            SCHEDULE,
            rounds=settings.rounds,
            local_steps=settings.local_steps,
            batch_size=settings.batch_size,
            clients_per_round=settings.clients_per_round,
            score_every=math.ceil(len(federation.test.inputs) / TEST_ROWS_PER_ROUND)
            if curves
            else settings.rounds,
        )
        model = small_model(federation, hidden=settings.hidden, seed=seed)
        per_client = (
            sum(p.nbytes for p in model.parameters())
            + settings.batch_size * federation.train.inputs[0].nbytes
        )
        drawn = min(settings.clients_per_round, len(federation.names))
        ROUND_MEGABYTES.check(
            drawn * per_client / 1e6, "One round", "Lower clients_per_round, hidden or batch_size"
        )
        return Simulation(model, federation, methods, schedule, seed=seed)

    def sizes(self, federation: Federation) -> dict[str, int]:
        dealt = len(federation.train.inputs) + len(federation.test.inputs)
        return {
            "rows": dealt if self.table is None else len(self.table.frame),
            "clients": len(federation.names),
        }
