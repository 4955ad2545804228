"""A first look at an uploaded source or target."""

from pathlib import Path

from apps.workbench import Preview, Table, table_preview
from backend.data.suffixes import ARRAY_SUFFIXES

ROWS_SHOWN, FEATURES_SHOWN = 8, 12


def domain_preview(path: Path, header: bool | None = None) -> Preview:
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        return table_preview(path, header)
    from backend.data.arrays import read_arrays

    arrays = read_arrays(path)
    rows = arrays.features[:ROWS_SHOWN, :FEATURES_SHOWN].tolist()
    columns = [str(number + 1) for number in range(len(rows[0]))]
    if arrays.labels is not None:
        columns.insert(0, str(arrays.label_name))
        rows = [[label, *row] for label, row in zip(arrays.labels[:ROWS_SHOWN].tolist(), rows, strict=True)]
    title, caption = f"First rows of {arrays.name}", " ".join(arrays.notes)
    return Preview(
        Table(id="preview", title=title, caption=caption, columns=columns, rows=rows), arrays.variables
    )
