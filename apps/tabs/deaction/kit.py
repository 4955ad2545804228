"""From settings to guards and an agent, at either level."""

import time
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Self

from apps.tabs.deaction.settings import AGENT, JUDGE, AgentSettings, ModelSettings
from apps.tabs.shared.progress import stretch
from apps.workbench import Progress
from backend.data.files import counted
from backend.errors import InputError
from backend.methods import deaction
from backend.methods.deaction.entailment import shared_entailment
from backend.methods.deaction.episodes import Agent
from backend.methods.deaction.guard import Analyst, Constant, Guard
from backend.methods.deaction.memo import Memo, TurnMemo
from backend.methods.deaction.recipe import STEPS
from backend.models.language import EndpointModel, shared_model


@dataclass
class Kit:
    settings: ModelSettings
    guards: dict[str, Guard] = field(default_factory=dict)  # by arm
    threshold: float | None = None  # of the small analysis
    _memos: list[Memo | TurnMemo] = field(default_factory=list)
    _endpoints: list[EndpointModel] = field(default_factory=list)

    @classmethod
    def load(cls, settings: ModelSettings, threshold: float | None = None) -> Generator[Progress, None, Self]:
        yield Progress(0, "Loading the guard's model. The first run downloads it.")
        kit = cls(settings)
        analyst: Analyst
        if settings.endpoint:
            served = kit._served(settings.model), settings.screenshots
            analyst = deaction.GenerativeAnalyst(*served)
            kit.guards["task_shield"] = deaction.GenerativeTaskShield(*served)
            kit.guards["inferact"] = deaction.GenerativeInferAct(*served)
        else:
            rules = deaction.load_calibration(*filter(None, [settings.weights]))
            entails = Memo(shared_entailment(settings.model or JUDGE))
            kit._memos.append(entails)
            if settings.model not in ("", JUDGE) and not settings.weights:
                fitting = deaction.calibrate(entails, deaction.generate("development", STEPS))
                rules = yield from stretch(fitting, 0, 0.1, "Calibrating your model on the development tasks")
            kit.threshold = rules["analysis"].threshold if threshold is None else threshold
            analyst = deaction.SmallAnalyst(entails, rules, kit.threshold)
            kit.guards["task_shield"] = deaction.SmallBaseline(entails, rules, "task_shield")
            kit.guards["inferact"] = deaction.SmallBaseline(entails, rules, "inferact")
        kit.guards |= {
            "deaction": deaction.DeAction(analyst),
            "no_fast_check": deaction.DeAction(analyst, fast_check=False),
            "no_summaries": deaction.DeAction(analyst, summaries=False),
            "flag_all": Constant(True),
            "flag_none": Constant(False),
        }
        return kit

    def agent(self, settings: AgentSettings) -> Agent:
        name = settings.agent_model.strip()
        if settings.endpoint:
            return deaction.ToolAgent(self._served(name or settings.model), settings.screenshots)
        agent = deaction.MenuAgent(shared_model(name or AGENT))
        self._memos.append(agent.memo)
        return agent

    def clock(self) -> float:
        """Seconds, as if no answer were remembered."""
        return time.perf_counter() + sum(memo.saved for memo in self._memos)

    @property
    def notes(self) -> list[str]:
        guard = self.guards["deaction"]
        assert isinstance(guard, deaction.DeAction)
        how = "writes its verdicts" if self.settings.endpoint else "reads the screen's text, not its picture"
        notes = [f"Every guard uses {self.settings.model or JUDGE}, which {how}."]
        if guard.faults:
            failures = counted(guard.faults, "fast check or summary call")
            notes.append(f"{failures} failed. Such a check clears nothing.")
        return notes + [note for endpoint in self._endpoints for note in endpoint.notes]

    def _served(self, name: str) -> TurnMemo:
        if not name:
            raise InputError("An endpoint needs the name of its model. Give Guard's model (model).")
        self._endpoints.append(EndpointModel(self.settings.endpoint, name))
        self._memos.append(memo := TurnMemo(self._endpoints[-1]))
        return memo


def preload() -> None:
    shared_entailment(JUDGE)
    shared_model(AGENT)
