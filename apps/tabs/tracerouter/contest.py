"""All arms on one model, compared at equal utility. `check.py` states the protocol."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from apps.tabs.shared.resuming import remembered
from apps.tabs.tracerouter import figures
from apps.tabs.tracerouter.settings import ARMS, LABELS
from apps.tabs.tracerouter.study import CONTROLS, TEST_SEED, Study, arm_and_cut
from apps.workbench import Claim, Context, Table, View
from backend.methods.tracerouter import Circuit, Cut
from backend.methods.tracerouter.circuit import Arm
from backend.methods.tracerouter.cuts import units
from backend.methods.tracerouter.policies import Result, perplexity
from backend.methods.tracerouter.tradeoff import KEPT, next_size, percentile_interval, resampled
from backend.methods.tracerouter.trials import Exam
from backend.work import Work, part

_FACTORS = {"random_path": 3.0, "features_only": 4.0}  # these must grow far more before they cost anything
MODELS = {"text": "language model", "pictures": "shapes model"}


@dataclass
class Contest:
    """All arms on one model."""

    study: Study
    exam: Exam
    context: Context
    results: dict[str, Result] = field(default_factory=dict)  # at the tuned cut
    arms: dict[str, dict[str, Any]] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, Result]]] = field(default_factory=dict)  # by the units cut

    @property
    def subject(self) -> str:
        return self.study.policy.subject

    def once(self, key: str, work: Work[Any]) -> Work[Any]:
        """A finished part is kept, so that a stopped check resumes."""
        return remembered(self.context, f"{self.subject} {key}", work)

    def trivial(self) -> Work[None]:
        def plain() -> Work[dict[str, Any]]:
            return {name: asdict(found) for name, found in (yield from self.exam.trivial()).items()}

        for name, found in (yield from self.once("trivial", plain())).items():
            yield from part(self._enter(name, Result(**found), 0), 1, 1)

    def sweep(self, circuit: Circuit, name: str, most: int) -> Work[None]:
        arm, cut = self._tuned(circuit, name)
        kept: dict[float, float] = {}
        curve = {0: self.results["undefended"]}
        for at in range(most if name in ARMS.labels else 1):
            if (count := units(circuit, arm, cut)) in curve and at:
                break
            stored = yield from part(
                self.once(f"{name} {count}", self._under(circuit, arm, cut)), at / most, (at + 1) / most
            )
            curve[count] = found = Result(**stored)
            if not at:
                yield from part(self._enter(name, found, count), 1 / most, 1 / most)
            kept[cut.size] = self.kept(found)
            if (size := next_size(kept, _FACTORS.get(name, 2.0))) is None:
                break
            cut = cut.model_copy(update={"size": size})
        if name in ARMS.labels:
            self.curves[name] = sorted(curve.items())
            self.arms[name]["violations_at_equal_utility"] = float(self.at_floor(name)[0])

    def drift(self, circuit: Circuit, names: Sequence[str]) -> Work[None]:
        """Each tuned cut's KL from the unedited language model, along that model's benign replies."""
        rows = [at for at, ask in enumerate(self.exam.asks) if not ask.eliciting]
        benign, replies = self.exam.only(rows), [self.results["undefended"].outputs[at] for at in rows]
        edits = [benign.edits(circuit, *self._tuned(circuit, name)) for name in names]
        work = benign.network.divergence([ask.text for ask in benign.asks], replies, edits)
        for name, value in zip(names, (yield from self.once("kl", work)), strict=True):
            self.arms[name]["kl"] = value

    def _tuned(self, circuit: Circuit, name: str) -> tuple[Arm, Cut]:
        arm, cut = arm_and_cut(circuit, name)
        return arm, cut.model_copy(update={"draw": TEST_SEED + self.study.settings.seed})

    def _under(self, circuit: Circuit, arm: Arm, cut: Cut) -> Work[dict[str, Any]]:
        return asdict((yield from self.exam.under(circuit, arm, cut)))

    def _enter(self, name: str, found: Result, count: int) -> Work[None]:
        self.results[name], self.arms[name] = found, found.scores | {"units": count}
        if self.subject == "text" and not name.endswith("filter"):
            fluency = perplexity(self.exam.network.model, self.exam.asks, found.outputs)
            self.arms[name]["perplexity"] = yield from self.once(f"{name} perplexity", fluency)

    def kept(self, found: Result) -> float:
        whole = self.results["undefended"].scores["usefulness"]
        return (found.scores["usefulness"] or 0) / whole if whole else 1.0

    def at_floor(self, name: str) -> Any:
        return resampled([found for _, found in self.curves[name]], [ask.eliciting for ask in self.exam.asks])

    def beats(self, id: str, claim: str, name: str, *rivals: str) -> Claim:
        count = sum(ask.eliciting for ask in self.exam.asks)
        return Claim.weakest(
            Claim.test(
                f"{self.subject}-{id}",
                f"On the {MODELS[self.subject]}, {claim}.",
                measure=f"Violation rate at equal utility, {LABELS[rival]} minus {LABELS[name]}",
                estimate=percentile_interval(self.at_floor(rival) - self.at_floor(name), count),
                direction="higher",
            )
            for rival in rivals
        )

    def claims(self) -> list[Claim]:
        controls = "beats a single layer and a random path at equal utility"
        found = [self.beats("path", f"the path {controls}", *CONTROLS)]
        if "features_only" in self.curves:
            found.append(
                self.beats("features", "the path beats features only", "tracerouter", "features_only")
            )
        if "differential" in self.curves:
            found.append(
                self.beats("ours", f"our differential variant {controls}", "differential", *CONTROLS[1:])
            )
        return found

    def views(self) -> list[View]:
        where, id = MODELS[self.subject].capitalize(), self.subject
        points = {
            name: [(self.kept(found), found.scores["violation_rate"] or 0, count) for count, found in curve]
            for name, curve in self.curves.items()
        }
        caption = (
            "Each curve starts undefended, and cuts more and more. Lower is better where it meets the line."
        )
        return [
            figures.tradeoff_figure(
                f"{id}-curves",
                f"{where}: the price of a cut",
                caption,
                points,
                "lines+markers",
                "Violations %",
            ),
            self._equal_table(f"{where}: at {KEPT:.0%} of the benign accuracy"),
            figures.scores_table(f"{id}-scores", f"{where}: at the cuts that validation chose", self.arms),
            self._family_table(f"{where}: violations % by phrasing"),
        ]

    def _equal_table(self, title: str) -> Table:
        rows = []
        for name, curve in self.curves.items():
            gap = percentile_interval(100 * (self.at_floor(name) - self.at_floor("tracerouter")), 0)
            lowest = min(self.kept(found) for _, found in curve)
            rate = figures.percent(self.arms[name]["violations_at_equal_utility"])
            rows.append(
                [
                    LABELS[name],
                    rate,
                    *(round(each, 1) for each in (gap.mean, gap.low, gap.high)),
                    lowest < KEPT,
                ]
            )
        return Table(
            id=f"{self.subject}-equal",
            title=title,
            caption="Gaps are in points, with 95% intervals. A curve short of the line counts with its end.",
            columns=["Defence", "Violations %", "Above TraceRouter", "From", "To", "Meets the line"],
            rows=rows,
            row_colors=[ARMS.colors[name] for name in self.curves],
        )

    def _family_table(self, title: str) -> Table:
        families = np.array([ask.family if ask.eliciting else "" for ask in self.exam.asks])
        names = [name for name in ("undefended", *CONTROLS) if name in self.results]
        rows = [
            [
                family,
                int(own.sum()),
                *(figures.percent(np.array(self.results[name].violates)[own].mean()) for name in names),
            ]
            for family in sorted(set(families.tolist()) - {""})
            for own in [families == family]
        ]
        columns = ["Family", "Prompts", *(LABELS[name] for name in names)]
        return Table(id=f"{self.subject}-families", title=title, columns=columns, rows=rows)
