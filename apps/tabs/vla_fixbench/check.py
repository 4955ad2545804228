"""The claim check.

Protocol. 1,500 test scenarios, with layouts that no training or tuning has used. Three in ten have no
fault. The others have one of the nine, each as likely, and half of those last. A trial is one scenario. Every
arm starts from the same recorded run, may repair it once, and has a limit of 72 actions. Margins are 0.

1. Headline: the oracle's repair raises task success over the policy alone.
2. It beats a restart, which has the oracle's stop and offset, and returns to frame 0.
3. The same, when both hold their offset. A restart then keeps its correction as far as the grasp.
4. The trained judge, at threshold 0.5, raises task success. This is our claim, not the paper's.
5. The rollback takes fewer actions than the restart.

Rolling back the arm alone, the rollback with no offset and always intervening get no verdict.
"""

from dataclasses import astuple, replace

from apps.tabs.vla_fixbench.problem import Problem, judges_of, notes_on
from apps.tabs.vla_fixbench.settings import ARMS, ClaimSettings
from apps.tabs.vla_fixbench.tally import ALONE, Tally
from apps.workbench import Claim, Context, Events, Progress, Report, Table
from backend.errors import InputError
from backend.evaluation import paired_interval
from backend.methods.vla_fixbench import NeverIntervene, Oracle, Rules, Simulator, collaborate
from backend.methods.vla_fixbench.faulteval import Outcome

FULL, QUICK, PART = 1500, 400, 100
_VARIANTS = {"": "As published", "_held": "Offset held", "_arm": "Arm only"}


def run(settings: ClaimSettings, context: Context) -> Events:
    yield Progress(0, "Setting the table")
    problem = Problem.of(settings, settings.episodes or (QUICK if settings.quick else FULL), "test")
    if len(scenarios := problem.scenarios()) < 2:
        raise InputError(f"{problem.name} has one episode, and an interval needs two or more. Add some.")
    rules, tally = Rules(step_limit=settings.step_limit), Tally()
    judges = {ALONE: NeverIntervene(), **judges_of(settings), "no_offset": Oracle("no_offset")}
    arms = {arm: (judge, rules) for arm, judge in judges.items()}
    for suffix, variant in (
        ("_held", replace(rules, offset="held")),
        ("_arm", replace(rules, rollback="arm")),
    ):
        arms |= {arm + suffix: (judges[arm], variant) for arm in ("oracle", "restart")}
    with Simulator(views=settings.views) as simulator:
        for start in range(0, len(scenarios), PART):
            part = scenarios[start : start + PART]
            if (rows := context.recall(f"from {start}")) is None:
                rows = []
                for number, scenario in enumerate(part, start):
                    yield Progress(number / len(scenarios), f"Episode {number + 1:,} of {len(scenarios):,}")
                    take = simulator.run(scenario, rules)
                    rows.append(
                        [astuple(Outcome.of(collaborate(simulator, take, *arm))) for arm in arms.values()]
                    )
                context.remember(f"from {start}", rows.copy)
            for scenario, row in zip(part, rows, strict=True):
                tally.add(scenario, {arm: Outcome(*cells) for arm, cells in zip(arms, row, strict=True)})
            tested = claims(tally) if len(tally.scenarios) == len(scenarios) else []
            yield Report(
                summary=tally.summary(),
                stats=tally.stats(),
                metrics={"arms": tally.metrics(), **problem.metrics},
                views=[*tally.views(), _variants(tally)],
                claims=tested,
                notes=[*notes_on(simulator, settings), *_reasons(tally, tested)],
            )


def claims(tally: Tally) -> list[Claim]:
    def claim(id: str, text: str, arm: str, rival: str, measure: str, of: str = "success") -> Claim:
        own, other = ([getattr(outcome, of) for outcome in tally.outcomes[name]] for name in (arm, rival))
        return Claim.test(
            id,
            text,
            measure=measure,
            estimate=paired_interval(own, other),
            direction="higher" if of == "success" else "lower",
        )

    versus = "Success, rollback minus restart"
    return [
        claim(
            "feedback", "Ideal feedback raises task success.", "oracle", ALONE, "Success, oracle minus alone"
        ),
        claim("rollback", "A well-placed rollback beats a restart.", "oracle", "restart", versus),
        claim("held", "It still does when both hold their offset.", "oracle_held", "restart_held", versus),
        claim(
            "trained",
            "A small trained judge raises success.",
            "trained_judge",
            ALONE,
            "Success, judge minus alone",
        ),
        claim(
            "actions",
            "A rollback takes fewer actions than a restart.",
            "oracle",
            "restart",
            "Actions a run, rollback minus restart",
            of="actions",
        ),
    ]


def _reasons(tally: Tally, tested: list[Claim]) -> list[str]:
    pairs = list(zip(tally.outcomes["oracle"], tally.outcomes["restart"], strict=True))
    wins, losses = (
        sum(a.success != b.success and a.success == side for a, b in pairs) for side in (True, False)
    )
    notes = [
        f"Only the rollback succeeds in {wins} runs, and only the restart in {losses}. They share the stop "
        "and the offset, but after a restart the policy's own feedback undoes the offset. The gap therefore "
        "depends on how many faults last and can be offset, which is our choice."
    ]
    if any(claim.verdict != "holds" for claim in tested):
        notes.append(
            "Where a claim does not hold, the likely reason is too few runs in which its two arms differ: a "
            "restart is as good as a rollback for a passing fault, and most lasting faults defeat both."
        )
    return notes


def _variants(tally: Tally) -> Table:
    arms, pair = tally.metrics(), ("oracle", "restart")
    return Table(
        id="variants",
        title="Rollback against restart, under other rules",
        caption="Driving the arm back takes time too, which is not counted as actions.",
        columns=[
            "Rules",
            *(f"{ARMS.labels[arm]}: {name}" for name in ("success", "actions") for arm in pair),
        ],
        rows=[
            [label, *(arms[arm + suffix][name] for name in ("success", "actions") for arm in pair)]
            for suffix, label in _VARIANTS.items()
        ],
    )
