"""The settings that the federated tabs share."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import model_validator

from apps.workbench import HeaderRow, Settings, column, header_row, setting, table_preview, upload
from backend.data.suffixes import TABLE_SUFFIXES

ScoredRows = Literal["test", "validation"]


def scored_rows() -> Any:
    """`score_on: ScoredRows`."""
    return setting("test", "Score on", "Use validation rows while you choose settings.", advanced=True)


class TableSettings(Settings):
    """The visitor's table, whose rows become the clients' data."""

    data: Path | None = upload(
        "Your table",
        "One row per example. Without it, the clients share 5,000 MNIST digits.",
        suffixes=TABLE_SUFFIXES,
        preview=table_preview,
    )
    label: str | None = column("Label column", "What to predict. Empty takes the last column.", of="data")
    client: str | None = column(
        "Client column", "Each of its values becomes a client. Empty gives a Dirichlet split.", of="data"
    )
    header: HeaderRow = header_row()
    task: Literal["auto", "classification", "regression"] = setting(
        "auto", "Task", "For your table. Auto regresses on a label of many different numbers.", advanced=True
    )

    @model_validator(mode="after")
    def _columns_need_a_table(self) -> Self:
        if self.data is None and (self.label or self.client):
            raise ValueError(
                "label and client name columns of a table. Give the table as data, or clear them."
            )
        return self
