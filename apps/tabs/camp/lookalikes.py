"""The data of the widget "this case looks like these", and the same explanation as a table."""

from typing import Any

import torch

from apps.tabs.camp.problem import Problem
from apps.workbench import PALETTE, Picture, Table, Widget, pack
from backend.methods.camp import CAMP, Cases

SHOWN, SHOWN_MISTAKES = 40, 6
MOST_CHARACTERS, MOST_CELLS = 400, 8


def lookalikes(camp: CAMP, problem: Problem, balanced: bool) -> Widget:
    """The gates' logits and the similarities are sums over modalities, so the page can redo them exactly."""
    cases = _shown(camp, problem.scored, balanced)
    evidence, exemplars = camp.explain(cases), problem.train[camp.exemplars(problem.train).flatten()]
    likeness = camp.explain(exemplars).similarities.flatten(1).diagonal()
    prior = camp.log_prior * (not balanced)
    return Widget(
        id="lookalikes",
        title="This case looks like these",
        caption=(
            "Each prototype is shown by its likest training case. Switch a modality off, or swap in another "
            "case's, and the model predicts again. The cases were not trained on, and include a few mistakes."
        ),
        widget="lookalikes",
        data={
            "classes": [name[:60] for name in problem.classes],
            "modalities": [
                {"title": title[:60], "color": PALETTE[m % len(PALETTE)]}
                for m, title in enumerate(problem.titles)
            ],
            "cases": _described(cases, problem),
            "exemplars": _described(exemplars, problem),
            "likeness": pack(likeness),
            "cosines": pack(evidence.cosines),
            "votes": pack(evidence.votes),
            "gate_bias": pack(camp.head.gate.bias.detach().cpu()),
            "offsets": pack(camp.logit_offsets - camp.log_prior + prior),
            "prior": pack(prior),
            "temperature": camp.temperature,
        },
    )


def predictions_csv(camp: CAMP, problem: Problem, balanced: bool) -> bytes:
    """Each scored case, with the nearest prototype of its predicted class. Rows count from 1."""
    cases = problem.scored
    evidence, predicted = camp.explain(cases), camp.predict(cases, balanced=balanced)
    exemplars, rows = problem.train.rows[camp.exemplars(problem.train)], []
    for n, guess in enumerate(predicted.tolist()):
        nearest = int(evidence.similarities[n, guess].argmax())
        names = problem.classes[int(cases.labels[n])], problem.classes[guess]
        shares = [round(share, 4) for share in evidence.shares[n, :, guess, nearest].tolist()]
        rows.append([int(cases.rows[n]) + 1, *names, int(exemplars[guess, nearest]) + 1, *shares])
    columns = [
        "row",
        "label",
        "predicted",
        "looks like row",
        *(f"share of {name}" for name in problem.titles),
    ]
    return Table(id="predictions", title="Predictions", columns=columns, rows=rows).to_csv()


def _shown(camp: CAMP, cases: Cases, balanced: bool) -> Cases:
    """The classes in turn, so that a rare one appears, and then some mistakes."""
    turn = torch.nn.functional.one_hot(cases.labels).cumsum(dim=0).gather(1, cases.labels[:, None])[:, 0]
    order = turn.argsort(stable=True)
    first, rest = order[: SHOWN - SHOWN_MISTAKES], order[SHOWN - SHOWN_MISTAKES :]
    wrong = camp.predict(cases, balanced=balanced) != cases.labels
    return cases[torch.cat([first, rest[wrong[rest]][:SHOWN_MISTAKES]])]


def _described(cases: Cases, problem: Problem) -> list[dict[str, Any]]:
    modalities = list(problem.modalities.values())
    return [
        {
            "row": row + 1,
            "label": label,
            "parts": [
                _part(m.content(row)) if has else None for m, has in zip(modalities, present, strict=True)
            ],
        }
        for row, label, present in zip(
            cases.rows.tolist(), cases.labels.tolist(), cases.present.tolist(), strict=True
        )
    ]


def _part(content: Any) -> dict[str, Any]:
    if isinstance(content, str):
        return {"text": content[:MOST_CHARACTERS] + "…" * (len(content) > MOST_CHARACTERS)}
    if isinstance(content, list):
        return {"cells": [(name[:30], value[:30]) for name, value in content[:MOST_CELLS]]}
    return {"png": Picture.from_array(content).png}
