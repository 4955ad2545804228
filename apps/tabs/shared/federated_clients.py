"""From a federated tab's settings to its clients."""

from dataclasses import replace

from apps.tabs.shared.federated_settings import ScoredRows, TableSettings
from apps.workbench import has_header
from backend.training.federated import Federation, mnist_federation
from backend.training.federated.datasets import Split


class ClientSource:
    """The built-in digits, or the visitor's table, which is read once and dealt anew for each seed."""

    def __init__(self, settings: TableSettings) -> None:
        self.settings = settings
        self.table = None
        if settings.data:
            from backend.data.tables import read_table  # The digits need no pandas.

            self.table = read_table(settings.data, header=has_header(settings.header))

    def deal(
        self, split: Split, clients: int, concentration: float, score_on: ScoredRows, seed: int
    ) -> Federation:
        """Unless `split` is "iid", a table follows its client column, or gets a Dirichlet split."""
        settings = self.settings
        if self.table is None:
            federation = mnist_federation(
                clients=clients, split=split, concentration=concentration, seed=seed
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
                clients=clients,
                concentration=None if split == "iid" else concentration,
                seed=seed,
            )
            if client is not None and split == "iid":
                mixed = "For an IID split, the training rows were shuffled among your clients."
                federation = replace(federation.shuffled(seed), notes=(*federation.notes, mixed))
            if not settings.label:
                guess = f"No label was chosen, so the last free column, {last[:40]!r}, is the label."
                federation = replace(federation, notes=(guess, *federation.notes))
        return federation.for_validation(seed) if score_on == "validation" else federation

    def sizes(self, federation: Federation) -> dict[str, int]:
        dealt = len(federation.train.inputs) + len(federation.test.inputs)
        return {
            "rows": dealt if self.table is None else len(self.table.frame),
            "clients": len(federation.names),
        }
