"""One query under every arm: the prompts, the greedy steps, and the instruction-by-examples grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from apps.tabs.shared.traces import axis
from apps.tabs.smile.pacing import MOST_SETS
from apps.tabs.smile.settings import ARMS
from apps.workbench import PALETTE, Figure, Widget, plain
from backend.methods.smile import Selector
from backend.methods.smile.feedback import near_set
from backend.methods.smile.grading import Answer, Chat
from backend.methods.smile.greedy import best_path, paths
from backend.methods.smile.pool import Pick, Query
from backend.methods.smile.training import Batch, Probe, predict

_MOST_POINTS, _MOST_LETTERS = 300, 160


@dataclass(frozen=True)
class Grid:
    """Every instruction with a few sets of examples, among them those that the arms picked."""

    selector: Selector
    query: Query
    picks: Mapping[str, Pick]

    @cached_property
    def sets(self) -> dict[frozenset[int], str]:
        """By content, with the name of the first to pick it."""
        named = [("None", Pick(0))]
        named += [(name, self.picks[arm]) for arm, name in (("smile", "SMILE's"), ("decoupled", "Decoupled"))]
        named += [("Nearest", self.picks["knn"]), ("Random", self.picks["random"])]
        found = paths(self.selector.surrogate, self.selector.pool, [self.query])
        named += [(f"Greedy for {path.instruction + 1}", path.pick) for path in found]
        rng = np.random.default_rng(0)
        named += [
            (f"Near {letter}", Pick(0, near_set(self.selector.pool, self.query, rng))) for letter in "ABC"
        ]
        sets: dict[frozenset[int], str] = {}
        for name, pick in named:
            if len(sets) < MOST_SETS:
                sets.setdefault(frozenset(pick.examples), name)
        return sets

    @property
    def probes(self) -> list[Probe]:
        sets, rows = self.sets, range(len(self.selector.instructions))
        return [Probe(self.query, Pick(row, tuple(sorted(examples)))) for row in rows for examples in sets]

    def predicted(self) -> np.ndarray:
        return self.table(predict(self.selector.surrogate, Batch.of(self.selector.pool, self.probes)).numpy())

    def table(self, values: np.ndarray) -> np.ndarray:
        return values.astype(float).reshape(len(self.selector.instructions), -1)

    def figure(self, table: np.ndarray, measure: str, caption: str) -> Figure:
        sets = self.sets
        rows = [plain(f"{n}. {_cut(text, 26)}") for n, text in enumerate(self.selector.instructions, 1)]
        heat = {
            "type": "heatmap", "z": table.round(3).tolist(), "texttemplate": "%{z:.2f}", "xgap": 2, "ygap": 2,
            "colorscale": [[0, "#F1F5FA"], [1, "#8FC3E6"]], "showscale": False,
            "textfont": {"color": "#1B2230"},
            "hovertemplate": f"{measure}: %{{z}}<extra></extra>",
        }  # fmt: skip
        frames, legend = [], []
        for arm, half in (("smile", 0.48), ("decoupled", 0.39)):
            y, x = self.picks[arm].instruction, list(sets).index(frozenset(self.picks[arm].examples))
            line = {"color": ARMS.colors[arm], "width": 3}
            frames.append(
                {"type": "rect", "x0": x - half, "x1": x + half, "y0": y - half, "y1": y + half, "line": line}
            )
            legend.append(
                {"x": [None], "y": [None], "mode": "lines", "line": line, "name": f"{ARMS.labels[arm]} pick"}
            )
        layout = {
            "xaxis": _categories(list(sets.values())) | axis("Examples"),
            "yaxis": _categories(rows) | {"autorange": "reversed"},
            "shapes": frames,
            "showlegend": True,
        }
        return Figure(
            id="grid",
            title="Instructions by examples",
            caption=caption,
            figure={"data": [heat, *legend], "layout": layout},
            height=min(900, 150 + 32 * len(rows)),
            wide=True,
        )


def _categories(names: Sequence[str]) -> dict[str, Any]:
    return {
        "tickvals": list(range(len(names))),
        "ticktext": list(names),
        "showgrid": False,
        "zeroline": False,
    }


def _cut(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"


def prompts_view(
    chats: Mapping[str, Chat], answers: Mapping[str, Answer], verdicts: Mapping[str, bool]
) -> Widget:
    """`verdicts` says who was right, where the right answer is known."""
    arms = [
        {
            "label": label,
            "color": ARMS.colors[arm],
            "messages": chats.get(arm, []),
            "answer": answers[arm].text,
            "confidence": answers[arm].confidence,
            "correct": verdicts.get(arm),
        }
        for arm, label in ARMS.labels.items()
        if arm in answers
    ]
    caption = "Click a method to set its prompt beside SMILE's."
    return Widget(
        id="prompts", title="One query, every prompt", caption=caption, widget="prompts", data={"arms": arms}
    )


def greedy_view(selector: Selector, query: Query) -> Widget:
    """A large pool is thinned to the picks and the query's nearest examples."""
    pool = selector.pool
    path = best_path(selector.surrogate, pool, [query])
    shown = list(dict.fromkeys([*path.pick.examples, *query.nearest]))[:_MOST_POINTS]
    vectors = torch.cat([pool.vectors[shown], query.vector[None]])
    centred = vectors - vectors.mean(dim=0)
    places = (centred @ torch.linalg.svd(centred, full_matrices=False).Vh[:2].T).double().numpy().round(3)
    labels = pool.task.labels if pool.task.kind == "classes" and len(pool.task.labels) <= len(PALETTE) else ()
    steps = [
        {"gain": step.gain, "head": step.head, "gains": step.gains[shown].double().numpy().round(4)}
        for step in path.steps
    ]
    return Widget(
        id="greedy",
        title="Greedy steps over the pool",
        caption="Similar texts lie close together. A dot's size is what it would add to the score "
        "at this step. Point at one to read it.",
        widget="greedy",
        data={
            "query": {"text": _cut(query.text, _MOST_LETTERS), "place": places[-1]},
            "points": [
                {"text": _cut(text, _MOST_LETTERS), "answer": _cut(answer, 40), "place": place}
                for (text, answer), place in zip((pool.examples[i] for i in shown), places, strict=False)
            ],
            "colors": [[_cut(label, 40), color] for label, color in zip(labels, PALETTE, strict=False)],
            "instruction": selector.instructions[path.instruction],
            "steps": steps,  # step n takes point n
        },
    )
