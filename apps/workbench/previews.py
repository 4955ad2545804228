"""A first look at an upload, so that the visitor can pick its columns."""

from dataclasses import dataclass
from pathlib import Path

from apps.workbench.views import Table

MOST_COLUMNS_SHOWN = 40


@dataclass(frozen=True)
class Preview:
    table: Table
    columns: tuple[str, ...] = ()


def table_preview(path: Path, header: bool | None = None) -> Preview:
    """The first rows of a table and the names of its columns."""
    from backend.data.tables import preview_table

    table = preview_table(path, header=header)
    names = tuple(map(str, table.frame.columns))
    shown = table.frame.iloc[:, :MOST_COLUMNS_SHOWN]
    cells = shown.astype(str).where(shown.notna(), "")
    view = Table(
        id="preview",
        title=f"First rows of {table.name}",
        caption=" ".join(table.notes),
        columns=list(names[:MOST_COLUMNS_SHOWN]),
        rows=[[cell[:80] for cell in row] for row in cells.to_numpy().tolist()],
    )
    return Preview(view, names)
