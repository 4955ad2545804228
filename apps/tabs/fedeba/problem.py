"""From settings to a simulation."""

import math
from collections.abc import Mapping
from dataclasses import replace

from apps.tabs.fedeba.settings import ProblemSettings
from apps.tabs.shared.federated_clients import ClientSource
from backend.limits import ROUND_MEGABYTES
from backend.methods.fedeba.recipe import SCHEDULE, Kind, small_model
from backend.training.federated import Federation, Method, Simulation

TEST_ROWS_PER_ROUND = 10_000  # A larger test set is scored less often, except in the final rounds.


class Problem(ClientSource):
    settings: ProblemSettings

    def federation(self, seed: int) -> Federation:
        settings = self.settings
        return self.deal(settings.split, settings.clients, settings.concentration, settings.score_on, seed)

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
