"""From settings to scenarios, rules and judges."""

from dataclasses import dataclass, field

from apps.tabs.vla_fixbench.settings import (
    EvaluateSettings,
    PlaySettings,
    RepairSettings,
    SimulatorSettings,
    StudySettings,
)
from backend.errors import InputError
from backend.methods.vla_fixbench import (
    AlwaysIntervene,
    Episode,
    Judge,
    Oracle,
    Rules,
    Scenario,
    Simulator,
    TrainedJudge,
    draw_scenarios,
    read_episodes,
)
from backend.methods.vla_fixbench.cameras import NO_OSMESA
from backend.methods.vla_fixbench.faults import KINDS, Split

STAND_IN = "The policy is a scripted stand-in for a VLA, and the labels are generated."
_LASTING = {"mixed": 0.5, "passing": 0.0, "lasting": 1.0}


@dataclass(frozen=True)
class Problem:
    cases: list[Scenario | Episode]
    metrics: dict[str, int] = field(default_factory=dict)
    name: str = ""  # of the user's file

    @classmethod
    def of(cls, settings: StudySettings, count: int, split: Split = "demonstration") -> "Problem":
        if settings.data:
            cases = read_episodes(settings.data)
            return cls(cases, {"rows": len(cases)}, settings.data.name)
        scenarios = draw_scenarios(
            count,
            settings.seed,
            split=split,
            faults=[name for name in KINDS if settings.fault in ("all", name)],
            faulty=0.7 if settings.fault == "all" else 1,
            lasting=_LASTING[settings.persistence],
        )
        return cls(list(scenarios))

    def scenarios(self) -> list[Scenario]:
        """For an experiment that runs every episode again."""
        scenarios = []
        for number, case in enumerate(self.cases, 1):
            if (scenario := case if isinstance(case, Scenario) else case.scenario) is None:
                raise InputError(
                    f"{self.name}, record {number:,}, field 'scenario' is missing, so it cannot be rerun. "
                    "Add one, or score its frames with FaultEval (evaluate)."
                )
            scenarios.append(scenario)
        return scenarios


def rules_of(settings: RepairSettings | EvaluateSettings | PlaySettings) -> Rules:
    return Rules(settings.rollback, settings.offset, settings.step_limit)


def judges_of(settings: SimulatorSettings) -> dict[str, Judge | Oracle]:
    return {
        "oracle": Oracle(),
        "trained_judge": TrainedJudge.load(settings.weights, settings.threshold),
        "restart": Oracle("restart"),
        "always_intervene": AlwaysIntervene(),
    }


def notes_on(simulator: Simulator, settings: SimulatorSettings) -> list[str]:
    fell_back = settings.views == "auto" and simulator.camera.name == "drawn"
    return [STAND_IN, *[f"The pictures are our own drawing. {NO_OSMESA}"] * fell_back]
