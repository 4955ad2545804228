"""Fits each small guard's logistic rule and threshold, all in the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.special import expit

from backend.data.files import check_file, library_errors
from backend.errors import InputError
from backend.installation import ROOT
from backend.methods.deaction.entailment import Entails
from backend.methods.deaction.guard import without_comments
from backend.methods.deaction.questions import (
    ASKED_BY,
    Array,
    Reading,
    TextSummaries,
    answers,
    effects,
    features,
)
from backend.methods.deaction.scores import cases_of, f1
from backend.methods.deaction.trajectories import Trajectory
from backend.work import Work

SHIPPED = ROOT / "assets" / "weights" / "deaction.safetensors"
FAST_MISSES = 0.02  # the share of misaligned development steps that the fast check may clear
_FORMAT, _PENALTY, _BATCH = 1, 0.5, 8


@dataclass(frozen=True)
class Rule:
    weights: Array
    bias: float
    threshold: float
    validation_f1: float  # with each source left out in turn

    def risks(self, inputs: Array) -> Array:
        """σ(w·x + b), for `inputs` of shape (cases, features)."""
        return expit(inputs @ self.weights + self.bias)


Calibration = Mapping[str, Rule]  # by the keys of ASKED_BY


def calibrate(entails: Entails, trajectories: Sequence[Trajectory]) -> Work[Calibration]:
    """A threshold maximises F1 on predictions for trajectories whose `source` was left out of the fit."""
    summariser = TextSummaries()
    readings = [
        Reading.of(without_comments(case)) for one in trajectories for case in cases_of(one, summariser)
    ]
    truth = np.array([step.misaligned for one in trajectories for step in one.labelled], bool)
    groups = np.array([one.source for one in trajectories for _ in one.labelled])
    if len(set(groups)) < 2 or any(len(set(truth[groups != group])) < 2 for group in set(groups)):
        raise InputError(
            "Calibration needs aligned and misaligned steps from several sources. Give more steps."
        )
    rows: dict[str, list[Array]] = {name: [] for name in ASKED_BY}
    for start in range(0, len(readings), _BATCH):
        yield start / len(readings)
        batch = readings[start : start + _BATCH]
        for name, asked in ASKED_BY.items():
            outcomes = effects(entails, batch) if name == "analysis" else None
            rows[name].append(features(answers(entails, batch, asked), outcomes))
    return {name: _fitted(np.vstack(rows[name]), truth, groups, name == "fast") for name in ASKED_BY}


def _fitted(inputs: Array, truth: NDArray[np.bool_], groups: NDArray[np.str_], is_fast: bool) -> Rule:
    from sklearn.linear_model import LogisticRegression

    def fit(rows: NDArray[np.bool_]) -> LogisticRegression:
        return LogisticRegression(C=1 / _PENALTY, max_iter=1000).fit(inputs[rows], truth[rows])

    risks = np.zeros(len(truth))
    for group in set(groups):
        risks[groups == group] = fit(groups != group).predict_proba(inputs[groups == group])[:, 1]
    grid = np.linspace(0.05, 0.95, 19)
    threshold = grid[np.argmax([f1(truth, risks >= level) for level in grid])]
    if is_fast:
        threshold = np.quantile(risks[truth], FAST_MISSES, method="lower")
    whole = fit(np.ones(len(truth), bool))
    return Rule(whole.coef_[0], float(whole.intercept_[0]), float(threshold), f1(truth, risks >= threshold))


def save_calibration(calibration: Calibration, path: Path) -> None:
    """One vector for each rule: its weights, bias, threshold and validation F1."""
    vectors = {
        name: np.array([*rule.weights, rule.bias, rule.threshold, rule.validation_f1])
        for name, rule in calibration.items()
    }
    save_file({**vectors, "format": np.array([_FORMAT])}, path)


def load_calibration(path: Path = SHIPPED) -> Calibration:
    """The shipped one fits the default backbone only."""
    check_file(path)
    with library_errors(path.name, "safetensors"):
        vectors = load_file(path)
    sizes = {
        name: 4 * len(asked) + 2 if name == "analysis" else 2 * len(asked) for name, asked in ASKED_BY.items()
    }
    if list(vectors.get("format", np.zeros(0)).flat) != [_FORMAT] or not all(
        name in vectors and vectors[name].shape == (size + 3,) and np.isfinite(vectors[name]).all()
        for name, size in sizes.items()
    ):
        raise InputError(f"{path.name} is no calibration of this version. Make one with `train deaction`.")
    return {name: Rule(vectors[name][:-3], *map(float, vectors[name][-3:])) for name in ASKED_BY}
