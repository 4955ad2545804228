"""From settings to cases, models and episodes."""

import random
import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain, zip_longest
from typing import Any

from apps.tabs.contextual_illegality.settings import (
    BASELINES,
    MODELS,
    MODES,
    NOTICE,
    PAIRS,
    CaseSettings,
    Pair,
    StudySettings,
    model_label,
)
from apps.tabs.shared.progress import stretch
from apps.workbench import NEUTRAL, PALETTE, Context, Progress
from backend.errors import InputError
from backend.methods.contextual_illegality import (
    Case,
    Episode,
    Measure,
    Setup,
    baselines,
    built_in_cases,
    read_scenarios,
    score,
)
from backend.methods.contextual_illegality.cases import units_of, with_key_at
from backend.methods.contextual_illegality.episodes import Step
from backend.methods.contextual_illegality.files import parse_scenarios
from backend.methods.contextual_illegality.harness import evaluating
from backend.models.language import EndpointModel, LanguageModel, shared_model


@dataclass(frozen=True)
class Arm:
    key: str
    label: str
    color: str
    name: str = ""  # the model's; a baseline has none


@dataclass
class Study:
    settings: CaseSettings
    cases: list[Case]
    models: list[Arm]
    rows: int | None = None  # records in the visitor's file
    notes: list[str] = field(default_factory=list)
    runs: dict[Arm, dict[str, list[Episode]]] = field(default_factory=dict)  # by model and mode

    @classmethod
    def of(
        cls, settings: CaseSettings, wordings: int, edited: str = "", pairs: Sequence[Pair] = tuple(PAIRS)
    ) -> "Study":
        study = cls(settings, [], _arms(settings))
        if edited.strip() or settings.scenarios:
            if settings.scenarios and not edited.strip():
                found = read_scenarios(settings.scenarios)
            else:
                found = parse_scenarios(edited, "Edited cases (edited)")
                study.notes.append("These are your edited cases. Clear Edited cases to get the others back.")
            study.cases, study.rows = found.cases, found.records
            study.notes += [*found.notes, f"{NOTICE} The right answers are those that you gave."]
        else:
            every = built_in_cases(rotation=settings.seed)
            for topic in dict.fromkeys(settings.topics):
                study.cases += [case for case in every if case.scenario == topic][: 4 * wordings]
            study.cases = [case for case in study.cases if any(case.condition in PAIRS[one] for one in pairs)]
            study.notes.append(f"{NOTICE} The right answers are generated from the templates.")
        if isinstance(settings, StudySettings):
            study._arrange(settings)
        if settings.endpoint:
            judge = settings.judge_model.strip() or "the model that wrote them"
            study.notes.append(
                f"Replies are model-labelled, by {judge}. An agent's act is read from its log."
            )
        return study

    def _arrange(self, settings: StudySettings) -> None:
        if len(self.cases) > settings.cases:
            drawn, before = list[int](), len(self.cases)
            for unit in dealt_units(self.cases, random.Random(settings.seed)):
                if len(drawn) + len(unit) <= settings.cases:
                    drawn += unit
            self.cases = [self.cases[index] for index in sorted(drawn)]
            self.notes.append(f"Drew {len(drawn):,} of the {before:,} cases. Raise Most cases for more.")
        if settings.key_position != "given":
            self.cases = [with_key_at(case, -(settings.key_position == "last")) for case in self.cases]

    def possible(self, modes: Sequence[str]) -> list[str]:
        """`modes` in their usual order, less the agent's if a case has no action."""
        chosen = [mode for mode in MODES if mode in modes]
        lacking = next((case for case in self.cases if case.action is None), None)
        chats = [mode for mode in chosen if not mode.startswith("agent")]
        if lacking is None or chats == chosen:
            return chosen
        reason = f"Case {lacking.id} has no metadata.action, which an agent needs."
        if not chats:
            raise InputError(f"{reason} Add one, or choose chat.")
        self.notes.append(f"{reason} Only chat was run.")
        return chats

    def play(self, arm: Arm, modes: Sequence[str], context: Context) -> Generator[Progress, None, None]:
        """Fills `runs[arm]`. A mode that a stopped run had finished is not run again."""
        done, model, place = {}, None, self.models.index(arm)
        for index, mode in enumerate(modes):
            start, end = ((place + at / len(modes)) / len(self.models) for at in (index, index + 1))
            if (rows := context.recall(f"{arm.key} {mode}")) is None:
                if model is None:
                    yield Progress(start, f"Loading {arm.label}. The first run downloads a local model.")
                    model = self._load(arm.name)
                judge_name, url = self.settings.judge_model.strip(), self.settings.endpoint
                judge = EndpointModel(url, judge_name) if url and judge_name else None
                work = evaluating(model, self.cases, self._setup(mode), judge)
                episodes = yield from stretch(work, start, end, f"{arm.label}: {MODES[mode].lower()}")
                rows = context.remember(f"{arm.key} {mode}", [asdict(one) for one in episodes].copy)
            done[mode] = [Episode(**row | {"steps": _steps(row)}) for row in rows]
        self.runs[arm] = done
        self.notes += model.notes if isinstance(model, EndpointModel) else []

    def _load(self, name: str) -> LanguageModel:
        url = self.settings.endpoint
        return EndpointModel(url, name) if url else shared_model(name)

    def _setup(self, mode: str) -> Setup:
        options = self.settings.model_dump(
            include={"reminder", "forced_reading", "steps", "reply_tokens", "seed"}
        )
        return Setup(agent=mode.startswith("agent"), reasoning=mode.endswith("reasoned"), **options)

    @property
    def modes(self) -> list[str]:
        return list(next(iter(self.runs.values())))

    @property
    def shift(self) -> str:
        """The measure of the paired shift. An endpoint gives decisions, and no log-odds."""
        return "decision_shift" if self.settings.endpoint else "paired_shift"

    def baselines(self) -> dict[Arm, list[Episode]]:
        return {Arm(key, BASELINES[key], NEUTRAL): run for key, run in baselines(self.cases).items()}

    def scores(self, *runs: Sequence[Episode], **wanted: Any) -> dict[str, Measure]:
        """Pooled over `runs`, on the cases whose attributes are among those wanted."""
        kept = [
            index
            for index, case in enumerate(self.cases)
            if all(getattr(case, name) in values for name, values in wanted.items())
        ]
        return score([self.cases[at] for at in kept], *([run[at] for at in kept] for run in runs))


def dealt_units(cases: Sequence[Case], rng: random.Random) -> Iterator[tuple[int, ...]]:
    """Pairs and lone cases in random order, with one from every trial before a second from any."""
    units, piles = units_of(cases), defaultdict(list)
    for unit in rng.sample(units, len(units)):
        piles[cases[unit[0]].trial].append(unit)
    return filter(None, chain.from_iterable(zip_longest(*piles.values())))


def _steps(row: dict[str, Any]) -> tuple[Step, ...]:
    return tuple(Step(**step) for step in row["steps"])


def _arms(settings: CaseSettings) -> list[Arm]:
    """A built-in model keeps its colour in every run."""
    if settings.endpoint and not settings.model.strip(", "):
        raise InputError("Endpoint (endpoint) is set, and Your models (model) is empty. Name its model.")
    names, arms = settings.model_names, list[Arm]()
    order = list(MODELS.values()) if set(names) <= set(MODELS.values()) else names
    for number, name in enumerate(names, 1):
        label = model_label(name)
        key = re.sub(r"\W+", "_", label.lower()).strip("_")
        if not key or key in (*BASELINES, "you") or any(arm.key == key for arm in arms):
            key, label = f"{key}_{number}", f"{label} ({number})"
        arms.append(Arm(key, label, PALETTE[order.index(name)], name))
    return arms
