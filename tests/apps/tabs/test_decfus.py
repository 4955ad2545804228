import base64
import json
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from apps.tabs.decfus import TAB, check, problem, train
from apps.tabs.decfus.measures import ACCURACY, ERROR
from apps.tabs.decfus.settings import ARMS, ClaimSettings
from apps.tabs.decfus.trials import SPLITS, Trials
from apps.workbench import Report
from apps.workbench.examples import examples_of
from apps.workbench.execution import execute
from backend.errors import InputError

SMALL = {"rounds": 2, "hidden": 8, "depth": 1}


def events(experiment="train", **settings):
    return execute(TAB, TAB.experiment(experiment), SMALL | settings)


def run(experiment="train", **settings):
    return list(events(experiment, **settings))[-1]


def stored(name):
    return examples_of(TAB)[name].load()


def unpack(packed):
    return np.frombuffer(base64.b64decode(packed["bdata"]), packed["dtype"]).reshape(packed["shape"])


@pytest.fixture
def table(tmp_path):
    x = np.sort(np.random.default_rng(0).normal(size=400))
    sites = np.repeat(["<b>North</b>", "=1+1", "%{x}", "West"], 100)
    frame = pd.DataFrame({"x": x, "site": sites, "price": 50 + 9 * x, "y": np.where(x > 0, "up", "down")})
    frame.to_csv(tmp_path / "mine.csv", index=False)
    return {"data": tmp_path / "mine.csv", "client": "site"}


def test_a_run_fills_in_with_all_methods_in_step(monkeypatch):
    monkeypatch.setattr(train, "SECONDS_BETWEEN_REPORTS", 0)
    reports = [event for event in events(rounds=3) if isinstance(event, Report)]
    assert [report.views[0].data["rounds"] for report in reports[:3]] == [[1], [1, 2], [1, 2, 3]]
    metrics = reports[-1].metrics
    assert list(metrics["arms"]) == ["decfus", "averaging", "weighted", "exchange", "fedavg", "local"]
    assert all(0.1 < arm["accuracy"] < 1 for arm in metrics["arms"].values())
    assert (metrics["rows"], metrics["clients"]) == (5000, 10)
    assert any("never settled for 10 of 10" in note for note in reports[-1].notes)


def test_a_table_is_learnt_explained_and_kept_as_text(table):
    result = run(**table, rounds=40)
    arms = result.metrics["arms"]
    assert (result.metrics["rows"], result.metrics["clients"]) == (400, 4)
    assert arms["decfus"]["accuracy"] > max(0.9, arms["local"]["accuracy"])
    assert any("these 4 got a random one" in note for note in result.notes)
    figures = json.dumps([view.figure for view in result.views if view.kind == "figure"])
    assert "&lt;b&gt;North" in figures and "<b>North" not in figures


def test_an_iid_split_of_named_clients_mixes_their_rows(table):
    source = problem.Problem(ClaimSettings(**table))
    apart, mixed = (source.on_graph(split, 0).federation.train for split in ("dirichlet", "iid"))
    assert apart.sizes.equal(mixed.sizes) and apart.inputs.shape == mixed.inputs.shape
    assert apart.client_means(apart.targets).std() > 0.4 > 0.15 > mixed.client_means(mixed.targets).std()


@pytest.mark.parametrize(
    ("settings", "edges"),
    [
        ({"graph": "ring"}, 4),
        ({"graph": "complete"}, 6),
        ({"graph": "random", "degree": 2}, 4),
        ({"edges": "1-2 1-3 1-4"}, 3),
    ],
)
def test_the_chosen_graph_is_the_one_drawn(table, settings, edges):
    assert len(run(**table, **settings).views[0].data["edges"]) == edges


def test_the_methods_settings_reach_it(table):
    arms = run(**table, label="price", exchange=False).metrics["arms"]
    assert arms["decfus"] == arms["weighted"] and "mse" in arms["decfus"]
    timed = run(**table, rounds=10, trigger="timer", start_cutoff=1, end_cutoff=0)
    exchanged = (unpack(timed.views[0].data["methods"][0]["sources"]) >= 0).sum(axis=1)
    assert (exchanged[0] == 4).all() and (exchanged[-1] == 1).all()


def test_many_clients_are_drawn_in_part():
    data = run(clients=30, graph="complete", rounds=1).views[0].data
    assert (len(data["names"]), data["clients"], unpack(data["methods"][0]["sources"]).max()) == (20, 30, 20)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"edges": "1-2, 3-4"}, "disconnected"),
        ({"end_cutoff": 0.9}, "Lower end_cutoff"),
        ({"label": "price", "learning_rate": 50}, r"DecFus diverged in round 1\. .*learning_rate"),
    ],
)
def test_bad_input_names_its_remedy(table, settings, message):
    with pytest.raises(InputError, match=message):
        run(**table, **settings)


def test_a_round_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setenv("LIVEPAPER_MAX_ROUND_MB", "1")
    with pytest.raises(InputError, match="Lower clients, hidden"):
        run(hidden=256)


def test_an_unstable_default_rate_is_halved_and_a_hopeless_baseline_left_out(table, monkeypatch):
    monkeypatch.setattr(
        problem, "tuned_rate", lambda name, kind: {"decfus": 1.6, "local": 1e4}.get(name, 0.02)
    )
    result = run(**table, label="price", rounds=5)
    assert result.metrics["arms"]["decfus"]["learning_rate"] < 1.6 and "local" not in result.metrics["arms"]
    assert any(note.startswith("DecFus was unstable") for note in result.notes)
    assert any(note.startswith("Local only diverged") for note in result.notes)


def test_a_stopped_check_resumes_to_the_same_result(table):
    whole = run("check", **table, quick=True)
    stopped = events("check", **table, quick=True)
    list(islice(stopped, 1 + 3 * SMALL["rounds"] + 1))
    stopped.close()
    resumed = run("check", **table, quick=True)
    assert resumed.metrics == whole.metrics and set(whole.metrics["arms"]) == set(ARMS.labels)
    assert "Resumed with 3 finished parts." in resumed.notes
    assert [claim.id for claim in whole.claims] == list(check.CLAIMS)


@pytest.mark.parametrize(
    ("measure", "rival", "verdict"),
    [
        (ACCURACY, 0.7, "holds"),
        (ACCURACY, 0.8, "inconclusive"),
        (ACCURACY, 0.9, "contradicted"),
        (ERROR, 0.9, "contradicted"),
    ],
)
def test_the_headline_needs_every_rival_beaten_on_both_splits(measure, rival, verdict):
    scores = {split: dict.fromkeys(ARMS.labels, np.full(5, 0.5)) for split in SPLITS}
    for arms in scores.values():
        arms["decfus"] = 0.8 + np.linspace(-0.01, 0.01, 5)
    scores["non_iid"]["weighted"] = np.full(5, rival)
    headline = check.claims(Trials(scores, measure))[0]
    assert headline.verdict == verdict
    assert ("by size”, non-IID" in headline.measure) == (measure is ACCURACY)


def test_the_stored_run_moves_from_exploring_to_exploiting():
    exchanged = (unpack(stored("train").views[0].data["methods"][0]["sources"]) >= 0).sum(axis=1)
    assert (exchanged[0] == 7).all() and np.median(exchanged[-1]) == 3


def test_each_preset_shows_what_it_promises():
    default, one_rate, ring, never = (
        stored(name).metrics["arms"] for name in ("train", *(p.id for p in TAB.presets))
    )
    assert max(one_rate, key=lambda name: one_rate[name]["accuracy"]) == "decfus"
    assert ring["decfus"]["consensus_distance"] > default["decfus"]["consensus_distance"]
    assert never["decfus"]["accuracy"] < never["averaging"]["accuracy"] - 0.05


def test_adult_by_occupation(real_data):
    metrics = run(
        data=real_data / "tabular/adult.data", label=15, client=7, rounds=40, hidden=16, depth=2
    ).metrics
    arms = metrics["arms"]
    assert (metrics["rows"], metrics["clients"]) == (32_561, 14)
    assert arms["decfus"]["accuracy"] > max(0.8, arms["local"]["accuracy"])
