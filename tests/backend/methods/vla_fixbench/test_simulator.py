import numpy as np
import pytest

from backend.errors import InputError, MissingDependencyError
from backend.methods.vla_fixbench import (
    Action,
    Fault,
    Oracle,
    Repair,
    Rules,
    Scenario,
    Simulator,
    annotate,
    cameras,
    collaborate,
    draw_scenarios,
    scene,
)
from backend.methods.vla_fixbench.faults import KINDS
from backend.methods.vla_fixbench.vision import find


def poses(moments):
    return np.concatenate([moment.poses for moment in moments])


def lasting(name, seed=1, onset=0, strength=0.5):
    return Scenario(seed=seed, fault=Fault(name=name, onset=onset, strength=strength))


def test_with_no_fault_the_policy_succeeds_and_the_oracle_keeps_quiet(simulator):
    takes = [simulator.run(scenario) for scenario in draw_scenarios(20, faulty=0)]
    assert all(take.subtasks == (True, True, True) and Oracle().advise(take) is None for take in takes)
    assert list(dict.fromkeys(takes[0].stages)) == ["approach", "grasp", "transport"]


def test_both_cameras_show_things_where_the_geometry_puts_them(simulator):
    if not cameras.has_osmesa():
        pytest.skip(cameras.NO_OSMESA)
    with Simulator(views="osmesa") as rendered:
        takes = [one.run(Scenario(seed=3)) for one in (simulator, rendered)]
    for take in takes:
        assert take.success
        for block in scene.BLOCKS:
            seen = scene.unproject(find(take.moments[0].picture, block).pixel, scene.BLOCK_HALF)
            assert seen == pytest.approx(take.moments[0].block(block)[:2], abs=0.005)


def test_without_gl_it_draws_unless_told_not_to(monkeypatch):
    monkeypatch.setattr(cameras, "has_osmesa", lambda: False)
    assert Simulator().camera.name == "drawn"
    with pytest.raises(MissingDependencyError, match="libosmesa6"):
        Simulator(views="osmesa")


def test_a_rollback_with_no_offset_replays_exactly_from_any_frame(simulator):
    take = simulator.run(Scenario(seed=2))
    simulator.run(Scenario(seed=9))  # leaves another state behind
    for frame in range(len(take) - 1):
        again = simulator.repair(take, Repair(len(take) - 1, frame))
        assert np.array_equal(poses(again.moments), poses(take.moments))
        assert again.moments[-1].clock == 2 * (len(take) - 1) - frame


def test_the_offset_moves_the_first_action_and_only_a_held_one_outlasts_feedback(simulator):
    take = simulator.run(Scenario(seed=2))
    top = take.stages.index("grasp") - 1

    def shift(rollback, rules):
        moments = simulator.repair(take, Repair(top + 2, rollback, (0, -1, 0)), rules).moments
        return next(moment for moment in moments if moment.closed).hand[1] - take.moments[top + 3].hand[1]

    assert shift(top, Rules()) == pytest.approx(-0.02, abs=0.002)
    assert shift(0, Rules()) == pytest.approx(0, abs=0.004)
    assert shift(0, Rules(offset="held")) == pytest.approx(-0.02, abs=0.004)


def test_a_lasting_fault_survives_a_restart_and_a_passing_one_does_not(simulator):
    for duration, saved in ((None, False), (5, True)):
        take = simulator.run(Scenario(seed=1, fault=Fault(name="wrong_block", onset=0, duration=duration)))
        assert not take.success
        assert collaborate(simulator, take, Oracle("restart")).success == saved
        labels = annotate(simulator, take).labels
        assert (labels.fault, labels.severity, bool(labels.repair)) == ("TRM", 2 if saved else 3, saved)


def test_the_oracles_offset_undoes_a_lasting_drift_that_defeats_both_ablations(simulator):
    takes = [simulator.run(lasting("drift", seed)) for seed in range(8)]
    failed = [take for take in takes if not take.success]
    saved = [
        sum(collaborate(simulator, take, Oracle(ablation)).success for take in failed)
        for ablation in (None, "restart", "no_offset")
    ]
    assert saved[0] > len(failed) / 2
    assert saved[1:] == [0, 0]


def test_rolling_back_the_arm_leaves_a_block_where_it_fell(simulator):
    take = simulator.run(Scenario(seed=3, fault=Fault(name="slip", onset=9, duration=9, strength=1)))
    stop = Oracle().advise(take).stop + 1
    world, arm = (simulator.repair(take, Repair(stop, 0), Rules(mode)) for mode in ("world", "arm"))
    assert np.array_equal(world.moments[0].block("red"), take.moments[0].block("red"))
    assert np.linalg.norm(arm.moments[0].block("red") - take.moments[0].block("red")) > 0.01
    assert arm.moments[0].hand == pytest.approx(scene.HOME, abs=0.002)
    assert np.abs(np.diff([take.moments[stop].poses[-1], *arm.retraced], axis=0)[:, 5:8]).max() < 0.04


@pytest.mark.parametrize("name", KINDS)
def test_each_fault_changes_the_run_from_its_onset_and_repeats_exactly(simulator, name):
    clean = simulator.run(Scenario(seed=1))
    first, second = (simulator.run(lasting(name, onset=1, strength=1)) for _ in range(2))
    assert np.array_equal(first.clip().pictures, second.clip().pictures)
    assert np.array_equal(poses(first.moments[:2]), poses(clean.moments[:2]))
    assert not np.array_equal(first.clip().pictures, clean.clip().pictures)


class Stuck:
    def __init__(self, move):
        self.move = move

    def act(self, observation, memory):
        return Action(self.move, closed=False), None


def test_your_policy_meets_the_step_limit_and_a_bad_action_is_refused():
    rules = Rules(step_limit=6)
    simulator = Simulator(Stuck((1e9, 0, 0)), "drawn")
    take = simulator.run(Scenario(seed=0), rules)
    assert (len(take), take.success) == (7, False)
    assert simulator.repair(take, Repair(4, 1), rules).moments[-1].clock == 6
    with pytest.raises(InputError, match="three finite numbers"):
        Simulator(Stuck((np.nan, 0, 0)), "drawn").run(Scenario(seed=0))


def test_splits_share_no_layout():
    train, test = ({one.seed for one in draw_scenarios(200, split=split)} for split in ("train", "test"))
    assert len(train | test) == 400
    assert draw_scenarios(9)[:4] == draw_scenarios(4)
