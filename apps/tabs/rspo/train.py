"""The real level: iterated self-play with LoRA, scored after every iteration."""

from collections.abc import Generator

from apps.tabs.rspo.bundle import bundle
from apps.tabs.rspo.history import History, Lesson
from apps.tabs.rspo.problem import Problem
from apps.tabs.rspo.settings import ADAPTERS, ARMS, TrainSettings
from apps.tabs.rspo.views import report
from apps.tabs.shared.progress import stretch
from apps.workbench import Checkpoint, Context, Events, Progress, Report
from backend.methods.rspo.judges import cyclic_share
from backend.methods.rspo.language import RSPO
from backend.methods.rspo.matching import match_kl
from backend.training.preferences import Policy, Step
from backend.work import Result, Work, relay


def run(settings: TrainSettings, context: Context) -> Events:
    yield Progress(0, "Loading the models")
    yield from _Training(settings).events()


class _Training:
    def __init__(self, settings: TrainSettings) -> None:
        self.settings, self.problem = settings, Problem(settings, settings.test_prompts)
        self.play, self.exam = self.problem.start(settings.seed)
        self.arms = [arm for arm in ("rspo", "sppo", *settings.baselines) if arm != "matched"]
        notes = [*self.problem.notes, self.problem.describe(self.arms)]
        self.history = History(self.exam.prompts, self.problem.sizes, notes)
        self.policies: dict[str, Policy] = {}
        # In units of one exam. An iteration takes about two.
        self._done, self._total = 0.0, 1 + 3 * settings.iterations * len(self.arms)
        self._total += ("matched" in settings.baselines) * (1 + 4 * settings.iterations)

    def events(self) -> Events:
        history, last = self.history, self.settings.iterations
        history.marks["base"] = {
            0: (yield from self._stage(self.exam.reference(), 1, "Scoring the base model"))
        }
        yield report(history)
        for iteration in range(last):
            for arm in self.arms:
                yield from self._iterate(arm, iteration)
                yield from self._finish(arm, iteration + 1)
        if "matched" in self.settings.baselines:
            search = match_kl(self.play, self.problem.sppo, self.policies["rspo"], last)
            self.policies["matched"], size = yield from self._stage(search, 4 * last, "Matching RSPO's KL")
            history.notes.append(f"{ARMS.labels['matched']}: η = {size:.3g} came closest.")
            yield from self._finish("matched", last)
        yield report(history).model_copy(update={"files": {ADAPTERS: bundle(self.policies)}})

    def _iterate(self, arm: str, iteration: int) -> Events:
        policy, objective = self.policies.get(arm) or self.play.new_policy(), self.problem.objective(arm)
        message = f"{ARMS.labels[arm]}, iteration {iteration + 1} of {self.settings.iterations}"
        losses = self.history.losses.setdefault(arm, [])

        def event(step: Step) -> Progress | Report:
            if step.means:
                losses.append(step.means["loss"])
                return report(self.history)
            return Progress((self._done + 2 * step.fraction) / self._total, message)

        contests = yield from relay(self.play.iterate(policy, objective, iteration), event)
        self._done += 2
        self.policies[arm] = policy
        self.history.cycles += [cyclic_share(contest.preferences) for contest in contests]
        if arm == "rspo" and isinstance(objective, RSPO):
            shown = max(contests, key=lambda contest: contest.win_rates.std())
            moved = yield from self._stage(self.play.log_ratios(policy, shown), 0, message)
            self.history.lesson = Lesson(
                shown, objective.step_size * (shown.win_rates - 0.5), moved, self.settings.keep_all
            )

    def _finish(self, arm: str, iterations: int) -> Events:
        marks = yield from self._stage(self.exam.sit(self.policies[arm]), 1, f"Scoring {ARMS.labels[arm]}")
        self.history.marks.setdefault(arm, {})[iterations] = marks
        yield Checkpoint(**dict(report(self.history)) | {"files": {ADAPTERS: bundle(self.policies)}})

    def _stage(self, work: Work[Result], units: float, message: str) -> Generator[Progress, None, Result]:
        start, self._done = self._done, self._done + units
        return (yield from stretch(work, start / self._total, self._done / self._total, message))
