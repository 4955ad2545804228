"""The stream as a widget, as the overview's cover and as a table of predictions."""

import numpy as np

from apps.tabs.sateen.record import Record
from apps.tabs.sateen.settings import ARMS
from apps.workbench import Mark, Table, Widget, pack
from backend.methods.sateen import SaTeen
from backend.methods.sateen.streams import UNLABELLED


def timeline(record: Record, own: SaTeen) -> Widget:
    columns, arms = record.columns(), []
    labels = np.concatenate(record.traces["sateen"].labels)
    scored = labels != UNLABELLED

    def counts(chosen: np.ndarray) -> dict:
        return pack(np.bincount(columns, chosen), "u2")

    for name, trace in record.drawn.items():
        right, trusted = np.concatenate(trace.predictions) == labels, np.concatenate(trace.trusted)
        arms.append(
            {
                "id": name,
                "label": ARMS.labels[name],
                "color": ARMS.colors[name],
                "learns": name not in ("source", "norm"),
            }
            | {
                "right": counts(right),
                "trusted": counts(trusted),
                "misled": counts(trusted & scored & ~right),
            }
        )
    most_entropy = np.log(len(record.problem.classifier.classes))
    return Widget(
        id="stream",
        title="Accuracy as the corruption changes, and which pictures were trusted",
        caption=(
            "Drag along the stream: the buttons give each accuracy there. "
            "Choose a method to see what it trusted, and a picture to see why."
        ),
        widget="shift-stream",
        data={
            "segments": record.segment_names,
            "columns_per_segment": record.columns_per_segment,
            "resets": record.stream.scenario == "single",
            "sizes": counts(np.ones(len(labels))),
            "scored": counts(scored),
            "arms": arms,
            "frames": record.frames,
            "intra_weight": own.intra_weight,
            "threshold": round(own.threshold * most_entropy, 2),
        },
    )


def cover(record: Record) -> list[Mark]:
    """Three running accuracies, in a box twice as wide as high."""
    marks = []
    for name in filter(record.traces.__contains__, ("source", "tent", "sateen")):
        trace = record.traces[name]
        right = np.concatenate(trace.predictions) == np.concatenate(trace.labels)
        heights = np.array([part.mean() for part in np.array_split(right, min(30, len(right)))])
        x = np.linspace(0, 2, len(heights))
        marks.append(Mark(kind="line", x=x.round(3), y=heights.round(3), color=ARMS.colors[name]))
    return marks


def predictions_csv(record: Record) -> bytes:
    problem, rows = record.problem, np.concatenate(record.rows)
    name_of = problem.classifier.name_of
    cells: dict[str, list] = {
        "picture": [problem.names[row] for row in rows],
        "corruption": [record.stream.corruptions[kind] for kind in np.concatenate(record.kinds)],
        "label": [name_of(label) for label in problem.labels[rows]],
        **{
            name: [name_of(answer) for answer in np.concatenate(trace.predictions)]
            for name, trace in record.traces.items()
        },
        "sateen_trusted": np.concatenate(record.traces["sateen"].trusted).astype(int).tolist(),
    }
    lines = [list(line) for line in zip(*cells.values(), strict=True)]
    return Table.model_construct(id="predictions", title="", columns=list(cells), rows=lines).to_csv()
