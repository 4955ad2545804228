"""Every arm's outcome in every episode, and the numbers and figures that follow from them."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from apps.tabs.shared.traces import axis, figure
from apps.tabs.vla_fixbench.settings import ARMS, FAULT_LABELS
from apps.workbench import PALETTE, Figure, Stat, Table
from backend.methods.vla_fixbench import Scenario
from backend.methods.vla_fixbench.faulteval import Outcome, loop_scores
from backend.methods.vla_fixbench.faults import KINDS

ALONE = "policy_alone"


@dataclass
class Tally:
    scenarios: list[Scenario] = field(default_factory=list)
    outcomes: dict[str, list[Outcome]] = field(default_factory=lambda: defaultdict(list))

    def add(self, scenario: Scenario, outcomes: Mapping[str, Outcome]) -> None:
        self.scenarios.append(scenario)
        for arm, outcome in outcomes.items():
            self.outcomes[arm].append(outcome)

    def success(self, arm: str, among: Callable[[Scenario], object]) -> float | None:
        pairs = zip(self.scenarios, self.outcomes[arm], strict=True)
        chosen = [outcome.success for scenario, outcome in pairs if among(scenario)]
        return sum(chosen) / len(chosen) if chosen else None

    def metrics(self) -> dict[str, dict[str, Any]]:
        return {
            arm: loop_scores(self.outcomes[ALONE], outcomes)
            | {
                "success_with_fault": self.success(arm, lambda scenario: scenario.fault),
                "success_without_fault": self.success(arm, lambda scenario: not scenario.fault),
            }
            for arm, outcomes in self.outcomes.items()
        }

    def summary(self) -> str:
        arms = self.metrics()
        eager = arms["always_intervene"]
        return (
            f"Alone, the policy succeeds in {arms[ALONE]['success']:.0%} of {len(self.scenarios):,} runs. "
            f"The oracle's rollback makes that {arms['oracle']['success']:.0%}, a restart at the same stop "
            f"{arms['restart']['success']:.0%}, and the trained judge "
            f"{arms['trained_judge']['success']:.0%}. "
            f"Always intervening rescues {eager['rescued']} and spoils {eager['spoiled']}."
        )

    def stats(self) -> list[Stat]:
        arms = self.metrics()
        return [Stat(label="Policy alone", value=f"{arms[ALONE]['success']:.0%}", detail="succeeds")] + [
            Stat(
                label=ARMS.labels[arm],
                value=f"{arms[arm]['success']:.0%}",
                detail=f"{arms[arm]['rescued']} rescued, {arms[arm]['spoiled']} spoiled",
            )
            for arm in ("restart", "oracle", "trained_judge")
        ]

    def views(self) -> list[Figure | Table]:
        arms = {arm: scores for arm, scores in self.metrics().items() if arm in ARMS.labels}
        return [success_figure(arms), balance_figure(arms), self._by_fault(list(arms))]

    def _by_fault(self, arms: list[str]) -> Table:
        def kind(scenario: Scenario) -> str:
            return fault_label(scenario, family=True)

        def order(scenario: Scenario) -> tuple[int, bool]:
            fault = scenario.fault
            return (list(KINDS).index(fault.name), fault.duration is None) if fault else (-1, False)

        kinds = [kind(scenario) for scenario in self.scenarios]
        rows = []
        for name in dict.fromkeys(kind(scenario) for scenario in sorted(self.scenarios, key=order)):
            own = [index for index, other in enumerate(kinds) if other == name]
            rows.append([name, len(own), *(sum(self.outcomes[arm][i].success for i in own) for arm in arms)])
        return Table(
            id="faults",
            title="Successes by fault",
            caption="A restart waits a passing fault out. A lasting miss needs an offset in the right place.",
            columns=["Fault", "Runs", *(ARMS.labels[arm] for arm in arms)],
            rows=rows,
        )


def fault_label(scenario: Scenario, family: bool = False) -> str:
    if (fault := scenario.fault) is None:
        return "No fault"
    label = f"{FAULT_LABELS[fault.name]}, {'passing' if fault.duration else 'lasting'}"
    return f"{label} ({KINDS[fault.name].family})" if family else label


def _by_arm() -> dict[str, Any]:
    return {"autorange": "reversed", "type": "category", "ticklabelstandoff": 6}


def success_figure(arms: Mapping[str, Mapping[str, Any]]) -> Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [ARMS.labels[arm] for arm in arms],
        "x": [scores["success"] for scores in arms.values()],
        "marker": {"color": [ARMS.colors[arm] for arm in arms]},
        "texttemplate": "%{x:.0%}",
        "textposition": "outside",
        "cliponaxis": False,
        "hovertemplate": "%{y}: %{x:.1%}<extra></extra>",
    }
    across = axis("Task success", range=[0, 1.2], tickformat=".0%", tickvals=[0, 0.5, 1])
    return Figure(
        id="success",
        title="Task success",
        caption="All arms share their episodes and their step limit. Never intervening is the policy alone.",
        figure=figure([bars], across, _by_arm()),
        height=250,
    )


def balance_figure(arms: Mapping[str, Mapping[str, Any]]) -> Figure:
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name.title(),
            "y": [ARMS.labels[arm] for arm in arms],
            "x": [sign * scores[name] for scores in arms.values()],
            "text": [str(scores[name] or "") for scores in arms.values()],
            "textposition": "outside",
            "marker": {"color": color},
            "hovertemplate": f"%{{y}}: %{{text}} {name}<extra></extra>",
        }
        for name, sign, color in (("spoiled", -1, PALETTE[5]), ("rescued", 1, PALETTE[8]))
    ]
    spoiled, rescued = (max(scores[name] for scores in arms.values()) for name in ("spoiled", "rescued"))
    room = 0.18 * (spoiled + rescued + 1)  # for the counts beside the bars
    across = axis("Runs", showticklabels=False, showgrid=False, range=[-spoiled - room, rescued + room])
    return Figure(
        id="balance",
        title="Runs spoiled and rescued",
        caption="A spoiled run would have succeeded if the judge had kept quiet.",
        figure=figure(traces, across, _by_arm(), barmode="relative"),
        height=250,
    )
