"""The check's claims, figures and tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from apps.tabs.shared.traces import axis
from apps.tabs.swansphere import protocol
from apps.tabs.swansphere.settings import ARMS
from apps.workbench import Claim, Figure, Report, Stat, Table
from backend.evaluation import mean_interval, paired_interval

_GIVEN = {"video": "Video", "text": "Text", "both": "Both"}
_MEANS = ("right_sounds", "timing", "reward")


@dataclass
class Findings:
    scores: dict[str, dict[str, dict[str, list[float]]]] = field(default_factory=dict)  # given, arm, score
    waits: dict[str, dict[int, list[float]]] = field(default_factory=dict)  # arm, clip length
    notes: list[str] = field(default_factory=list)
    rows: int | None = None

    def add(self, given: str, arm: str, scores: dict[str, list[float]]) -> None:
        for name, values in scores.items():
            self.scores.setdefault(given, {}).setdefault(arm, {}).setdefault(name, []).extend(values)

    def column(self, arm: str, name: str, among: Iterable[str]) -> np.ndarray:
        return np.array([value for given in among for value in self.scores[given][arm].get(name, ())])

    def report(self) -> Report:
        inputs = {
            given: {arm: self._summary(arm, [given]) for arm in ARMS.labels if arm in arms}
            for given, arms in self.scores.items()
        }
        overall, groups = self._summary("swansphere", self.scores), self._groups()
        metrics: dict[str, Any] = {**overall, "arms": inputs["video"], "inputs": inputs, "groups": groups}
        metrics["first_audio_seconds"] = {
            arm: {length: np.median(times) for length, times in lengths.items()}
            for arm, lengths in self.waits.items()
        }
        metrics |= {} if self.rows is None else {"rows": self.rows}
        clips = len(self.column("swansphere", "direction_error", self.scores))
        stats = [Stat(label="Direction error", value=f"{overall['direction_error']:.1f}°", detail="median")]
        if "right_sounds" in overall:
            stats.append(
                Stat(label="Right sounds", value=f"{overall['right_sounds']:.0%}", detail="all, and no other")
            )
        views: list[Any] = [self._errors(), *([self._latency()] if self.waits else []), _table(inputs)]
        return Report(
            summary=f"SwanSphere and its ablations on {clips} "
            + ("clips of your recordings." if self.rows else "held-out videos and phrasings."),
            stats=stats,
            metrics=metrics,
            claims=self._claims() if self.waits else [],
            views=views + [_groups_table(groups)] * bool(groups),
            notes=[
                *self.notes,
                "Only SwanSphere has had DPO, so the other ablations are tested against it before DPO.",
                "Each model was trained once. The intervals cover clips, not training runs.",
            ],
        )

    def _summary(self, arm: str, among: Iterable[str], rows: Any = slice(None)) -> dict[str, float]:
        errors = self.column(arm, "direction_error", among)
        columns = {name: self.column(arm, name, among) for name in _MEANS}
        means = {name: values[rows].mean() for name, values in columns.items() if len(values) == len(errors)}
        return {
            "direction_error": np.median(errors[rows]),
            "mean_direction_error": errors[rows].mean(),
            **means,
        }

    def _groups(self) -> dict[str, dict[str, float]]:
        sources, unmet = (self.column("cases", name, self.scores) for name in ("sources", "unmet"))
        groups = {
            "one_sound": sources == 1,
            "two_sounds": (sources == 2) & (unmet == 0),
            "new_pair": unmet == 1,
        }
        return {
            name: {"clips": rows.sum(), **self._summary("swansphere", self.scores, rows)}
            for name, rows in groups.items()
            if rows.any()
        }

    def _claims(self) -> list[Claim]:
        accuracy = self._direction_claim(
            "as-accurate",
            "Streaming places sounds as well as a whole-clip diffusion transformer.",
            ("no_dpo", "whole_clip"),
            protocol.DIRECTION_MARGIN,
        )
        waits = (self.waits[arm][protocol.CLAIM_LENGTH] for arm in ("swansphere", "whole_clip"))
        headline = Claim.test(
            "streaming",
            "Streaming starts sooner than a whole-clip diffusion transformer, and places sounds as well.",
            measure=f"difference in the wait for a {protocol.CLAIM_LENGTH} s clip to start, in seconds",
            estimate=paired_interval(*waits),
            direction="lower",
            provided=accuracy,
        )
        others = [
            ("svac", "SVAC's shifted and rotated negatives improve direction.", ("no_dpo", "semantic_svac")),
            ("dpo", "Online DPO improves direction.", ("swansphere", "no_dpo")),
            (
                "dpo-not-training",
                "DPO does more than further plain training.",
                ("swansphere", "more_training"),
            ),
            ("video", "The sound follows its own video (a control).", ("swansphere", "shuffled_video")),
        ]
        return [headline, accuracy, *(self._direction_claim(*claim) for claim in others)]

    def _direction_claim(self, id: str, claim: str, pair: tuple[str, str], margin: float = 0.0) -> Claim:
        """The two arms differ in one thing. The ablations have had no DPO, so they meet "no_dpo"."""
        among = [given for given, arms in self.scores.items() if pair[1] in arms]
        return Claim.test(
            id,
            claim,
            measure=f"direction error of “{ARMS.labels[pair[0]]}” less “{ARMS.labels[pair[1]]}”, in degrees",
            estimate=paired_interval(*(self.column(arm, "direction_error", among) for arm in pair)),
            direction="not_higher" if margin else "lower",
            margin=margin,
        )

    def _errors(self) -> Figure:
        arms = [arm for arm in ARMS.labels if arm in self.scores["video"]]
        estimates = [mean_interval(self.column(arm, "direction_error", ["video"])) for arm in arms]
        bars = {
            "type": "bar",
            "orientation": "h",
            "y": [ARMS.labels[arm] for arm in arms],
            "x": [estimate.mean for estimate in estimates],
            "error_x": {
                "array": [estimate.high - estimate.mean for estimate in estimates],
                "color": "#8A919E",
            },
            "marker": {"color": [ARMS.colors[arm] for arm in arms]},
        }
        return Figure(
            id="errors",
            title="Direction from video",
            caption="Means with 95% intervals. A guess scores 90°, and so does silence. The last two "
            "rows are the best that the codec and the judge allow.",
            figure={
                "data": [bars],
                "layout": {"xaxis": axis("Error (°)"), "yaxis": {"autorange": "reversed"}},
            },
        )

    def _latency(self) -> Figure:
        traces = [
            {
                "name": ARMS.labels[arm],
                "x": list(lengths),
                "y": [np.median(times) for times in lengths.values()],
                "mode": "lines+markers",
                "line": {"color": ARMS.colors[arm]},
            }
            for arm, lengths in self.waits.items()
        ]
        layout = {
            "xaxis": axis("Length of the clip (s)"),
            "yaxis": axis("Wait (s)", rangemode="tozero"),
        }
        return Figure(
            id="latency",
            title="The wait for the first sound",
            caption="Medians, with the models loaded. Both decode their audio a chunk at a time.",
            figure={"data": traces, "layout": layout},
        )


def _table(inputs: dict[str, dict[str, dict[str, float]]]) -> Table:
    keys = ("direction_error", "mean_direction_error", *_MEANS)
    entries = [(given, arm, scores) for given, arms in inputs.items() for arm, scores in arms.items()]
    return Table(
        id="arms",
        title="Every arm",
        caption="Timing is the share of quarter seconds in which a source sounds just if it should. "
        "The reward is what DPO maximises. The other scores come from a judge that no training used.",
        columns=["Arm", "From", "Median error (°)", "Mean error (°)", "Right sounds", "Timing", "Reward"],
        rows=[[ARMS.labels[arm], _GIVEN[given], *map(scores.get, keys)] for given, arm, scores in entries],
        row_colors=[ARMS.colors[arm] for _, arm, _ in entries],
    )


def _groups_table(groups: dict[str, dict[str, float]]) -> Table:
    names = {
        "one_sound": "One sound",
        "two_sounds": "Two sounds",
        "new_pair": "Two that never met in training",
    }
    return Table(
        id="groups",
        title="SwanSphere, by kind of scene",
        columns=["Scene", "Clips", "Median error (°)", "Right sounds"],
        rows=[
            [names[name], row["clips"], row["direction_error"], row["right_sounds"]]
            for name, row in groups.items()
        ],
    )
