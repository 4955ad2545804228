"""The claim check.

Protocol.

1. The headline. Twenty random games have 3 to 12 responses, uniform chances and a random reference.
   Each is played with all four regularizers, at τ = 0.1 and η = 0.4 (which is τ / max|P − ½|²), for 3,000
   steps. A game's score is log₁₀ of the worst regularizer's distance from the solver's point. The interval
   of the mean score must lie under −6. The summary also counts the single games that miss 10⁻⁶.
2. RSPO beats SPPO under the held-out judge, with no margin. Five seeds that tuning never used each train
   every method with its tuned settings, and score its last iterate on the 96 test prompts. A seed's
   methods share their first adapter, their prompts, their sampling noise and the replies to beat.
3. The same comparison in length-controlled win rate, then in Self-BLEU, then against each further baseline.

`--quick` takes 4 games, 3 seeds, half the training prompts, 16 test prompts and no further baseline.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from apps.tabs.rspo.problem import Problem
from apps.tabs.rspo.settings import ARMS, REGULARIZERS, ClaimSettings
from apps.tabs.rspo.traces import arm_trace
from apps.tabs.rspo.views import TITLES, mark_table, score_table, stats
from apps.tabs.shared.progress import stretch
from apps.tabs.shared.resuming import remembered
from apps.tabs.shared.traces import axis, figure, reference_line
from apps.workbench import Claim, Context, Events, Figure, Progress, Report, Table
from backend.evaluation import Direction, Estimate, mean_interval, paired_interval
from backend.methods.rspo import Game, distance, nash_point
from backend.methods.rspo.matching import match_kl
from backend.methods.rspo.regularizers import named
from backend.training.preferences import Policy
from backend.work import Work, part

SEEDS_APART = 1000
FIRST_TRIAL = 200  # Seeds from 0 served an earlier check, and tuning uses 100.
GAMES, STRENGTH, STEP_SIZE, STEPS = 20, 0.1, 0.4, 3000
DIGITS, FLOOR = 6, 1e-10  # the margin, and the solver's own precision
QUICK_GAMES, QUICK_SEEDS, QUICK_TEST_PROMPTS = 4, 3, 16

Trial = dict[str, dict[str, float]]  # one seed's metrics, by arm
Gaps = dict[str, float]  # one game's last distances, by regularizer, and "sppo"'s


def run(settings: ClaimSettings, context: Context) -> Events:
    yield Progress(0, "Loading the models")
    settings = _quickened(settings) if settings.quick else settings
    problem, first = Problem(settings, settings.test_prompts), SEEDS_APART * settings.seed
    games = []
    for index in range(QUICK_GAMES if settings.quick else GAMES):
        yield Progress(0, f"Exact game {index + 1}")
        games.append(context.remember(f"game {index}", partial(play_random_game, first + index)))

    arms, trials = ["rspo", "sppo", *settings.baselines], []
    for index in range(settings.seeds):
        work = remembered(context, f"seed {index}", _trial(problem, arms, first + FIRST_TRIAL + index))
        start, end = index / settings.seeds, (index + 1) / settings.seeds
        trial = yield from stretch(work, start, end, f"Seed {index + 1} of {settings.seeds}")
        trials.append(trial)
        if index > 0:  # An interval needs two seeds.
            yield _report(games, trials, problem, is_last=len(trials) == settings.seeds)


def _quickened(settings: ClaimSettings) -> ClaimSettings:
    smaller = {
        "seeds": min(settings.seeds, QUICK_SEEDS),
        "test_prompts": min(settings.test_prompts, QUICK_TEST_PROMPTS),
        "prompts": -(-settings.prompts // 2),
        "baselines": (),
    }
    return settings.model_copy(update=smaller)


def play_random_game(seed: int) -> Gaps:
    rng = np.random.default_rng(seed)
    size = rng.integers(3, 13)
    above = np.triu(rng.uniform(-0.5, 0.5, (size, size)), 1)
    preferences, reference = 0.5 + above - above.T, rng.dirichlet(np.full(size, 2.0))
    games = {name: Game(preferences, reference, named(name), STRENGTH) for name in REGULARIZERS}
    games["sppo"] = Game(preferences, reference)
    return {
        name: max(float(distance(game.play(STEPS, STEP_SIZE)[-1], nash_point(game))), FLOOR)
        for name, game in games.items()
    }


def _trial(problem: Problem, arms: list[str], seed: int) -> Work[Trial]:
    (play, exam), iterations = problem.start(seed), problem.settings.iterations
    trial = {"base": (yield from part(exam.reference(), 0, 0.08)).metrics}
    policies: dict[str, Policy] = {}
    edges = np.linspace(0.08, 1, len(arms) + 1)
    for arm, start, end in zip(arms, edges, edges[1:], strict=False):
        middle = start + 0.6 * (end - start)
        if arm == "matched":
            search = match_kl(play, problem.sppo, policies["rspo"], iterations)
            policies[arm], _ = yield from part(search, start, middle)
        else:
            policies[arm] = yield from part(play.train(problem.objective(arm), iterations), start, middle)
        trial[arm] = (yield from part(exam.sit(policies[arm]), middle, end)).metrics
    return trial


def _gain(trials: list[Trial], metric: str, rival: str = "sppo") -> Estimate:
    return paired_interval(*([trial[arm][metric] for trial in trials] for arm in ("rspo", rival)))


def claims(games: list[Gaps], trials: list[Trial]) -> list[Claim]:
    converges = Claim.test(
        "convergence",
        "In an exact game, RSPO's last policy converges to the regularized Nash point.",
        measure="log₁₀ of its distance from a separate solver's point, for the worst of four regularizers",
        estimate=mean_interval([np.log10(max(gaps[name] for name in REGULARIZERS)) for gaps in games]),
        direction="lower",
        margin=DIGITS,
    )

    def against(id: str, claim: str, metric: str, measure: str, rival: str, direction: Direction) -> Claim:
        measure = f"{measure}, RSPO minus {ARMS.labels[rival]}"
        return Claim.test(
            id, claim, measure=measure, estimate=_gain(trials, metric, rival), direction=direction
        )

    held_out = partial(against, metric="held_out_win_rate", measure="Held-out win rate", direction="higher")
    return [
        converges,
        held_out("held-out", "RSPO beats SPPO under the held-out judge.", rival="sppo"),
        against(
            "length-controlled",
            "RSPO beats SPPO in length-controlled win rate.",
            "length_controlled_win_rate",
            "Length-controlled win rate",
            "sppo",
            "higher",
        ),
        against(
            "diversity",
            "RSPO's replies are more diverse than SPPO's.",
            "self_bleu",
            "Self-BLEU",
            "sppo",
            "lower",
        ),
        *(held_out(arm, claim, rival=arm) for arm, claim in _FURTHER_CLAIMS.items() if arm in trials[0]),
    ]


_FURTHER_CLAIMS = {
    "unregularized": "With all else equal, the regularizer raises the held-out win rate.",
    "matched": "RSPO beats an SPPO that drifts as far from the base model.",
    "dpo": "RSPO beats iterative DPO under the held-out judge.",
}


def _report(games: list[Gaps], trials: list[Trial], problem: Problem, is_last: bool) -> Report:
    arms = {
        arm: {metric: float(np.mean([trial[arm][metric] for trial in trials])) for metric in row}
        for arm, row in trials[0].items()
    }
    return Report(
        summary=summary(games, trials),
        stats=stats(arms),
        metrics={
            "arms": arms,
            "worst_distance": {name: max(gaps[name] for gaps in games) for name in games[0]},
            **problem.sizes,
        },
        views=[_convergence(games), _seeds(trials), score_table(arms), mark_table(arms), _each_seed(trials)],
        claims=claims(games, trials) if is_last else [],
        notes=[*problem.notes, problem.describe(list(arms))],
    )


def summary(games: list[Gaps], trials: list[Trial]) -> str:
    def points(rival: str) -> str:
        gain = _gain(trials, "held_out_win_rate", rival)
        return f"{100 * gain.mean:+.1f} points (95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})"

    own = np.array([[gaps[name] for name in REGULARIZERS] for gaps in games])
    plain = sum(gaps["sppo"] < 10**-DIGITS for gaps in games)
    text = (
        f"RSPO came within 10⁻⁶ of its Nash point in {(own < 10**-DIGITS).sum()} of {own.size} exact games, "
        f"and ended at most {own.max():.2g} away. SPPO came that close in {plain} of {len(games)}. "
        f"Over {len(trials)} paired seeds, RSPO's held-out win rate differs from SPPO's by {points('sppo')}."
    )
    if "unregularized" in trials[0]:
        text += f" With all other settings equal, its regularizer is worth {points('unregularized')}."
    return text


def _each_seed(trials: list[Trial]) -> Table:
    rows = [(arm, index) for arm in trials[0] if arm != "base" for index in range(len(trials))]
    return Table(
        id="each-seed",
        title="Each seed",
        caption="The intervals come from the differences between rows of one seed.",
        columns=["Method", "Seed", *TITLES.values()],
        rows=[[ARMS.labels[arm], i + 1, *(trials[i][arm][name] for name in TITLES)] for arm, i in rows],
        row_colors=[ARMS.colors[arm] for arm, _ in rows],
    )


def _convergence(games: list[Gaps]) -> Figure:
    labels: Mapping[str, str] = {**REGULARIZERS, "sppo": "None (SPPO)"}
    spread = np.linspace(-0.25, 0.25, len(games))
    traces = [
        arm_trace(
            "sppo" if name == "sppo" else "rspo", [gaps[name] for gaps in games], row + spread, "markers"
        )
        for row, name in enumerate(labels)
    ]
    margin = reference_line("Margin", [10**-DIGITS] * 2, [-0.5, len(labels) - 0.5])
    y = {"tickvals": list(range(len(labels))), "ticktext": list(labels.values()), "zeroline": False}
    return Figure(
        id="convergence",
        title="Exact games: the last policy's distance from its Nash point",
        caption="Each dot is a random game. Left of the dotted line counts as converged. "
        "The solver cannot tell distances below 10⁻¹⁰. Chi-square is slow where a response is nearly "
        "dropped, since its pull fades with that response's probability.",
        figure=figure(
            [*traces, margin],
            axis("Total variation", type="log"),
            y | {"autorange": "reversed"},
            showlegend=False,
        ),
    )


def _seeds(trials: list[Trial]) -> Figure:
    traces = [
        arm_trace(
            arm,
            [trial[arm]["kl"] for trial in trials],
            [trial[arm]["held_out_win_rate"] for trial in trials],
            "markers",
        )
        for arm in trials[0]
        if arm != "base"
    ]
    return Figure(
        id="seeds",
        title="Language model: win rate against drift",
        caption="Each dot is one seed's last policy. Up and to the left is better.",
        figure=figure(
            traces, axis("KL from the base model (nats a reply)"), axis("Held-out win rate", tickformat=".0%")
        ),
    )
