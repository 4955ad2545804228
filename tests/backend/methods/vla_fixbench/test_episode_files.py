import copy
import json
import random
import zipfile

import numpy as np
import pytest

from backend.errors import InputError
from backend.methods.vla_fixbench import EpisodeWriter, Fault, Scenario, annotate, read_episodes

SCENARIOS = [Scenario(seed=5), Scenario(seed=1, fault=Fault(name="wrong_block", onset=0, duration=5))]


@pytest.fixture(scope="module")
def episodes(simulator):
    return [annotate(simulator, simulator.run(scenario)) for scenario in SCENARIOS]


@pytest.fixture(scope="module")
def archive(episodes, tmp_path_factory):
    writer = EpisodeWriter()
    for episode in episodes:
        writer.add(episode)
    (path := tmp_path_factory.mktemp("export") / "episodes.zip").write_bytes(writer.to_bytes())
    return path


@pytest.fixture
def folder(archive, tmp_path):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(tmp_path)
    return tmp_path


def records_in(folder):
    return [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]


def rewrite(folder, records):
    (folder / "episodes.jsonl").write_text("\n".join(map(json.dumps, records)))


def assert_same(read, episodes):
    for one, other in zip(read, episodes, strict=True):
        assert (one.labels, one.stages, one.scenario) == (other.labels, other.stages, other.scenario)
        assert np.array_equal(one.clip.pictures, other.clip.pictures)
        assert np.array_equal(one.clip.readings, other.clip.readings)


def test_an_export_reads_back_exactly(archive, episodes):
    assert_same(read_episodes(archive), episodes)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encoding_line_ends_letter_case_and_backslashes_change_nothing(folder, episodes, encoding):
    text = (folder / "episodes.jsonl").read_text().upper().replace("NULL", "null").replace("/", "\\\\")
    text = text.replace("TRUE", "true").replace("FALSE", "false").replace("\n", "\r\n\r\n")
    (folder / "episodes.jsonl").write_bytes(text.encode(encoding))
    assert_same(read_episodes(folder), episodes)


def test_the_list_alone_gives_its_scenarios(folder):
    assert read_episodes(folder / "episodes.jsonl") == SCENARIOS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "'version' is '2'"),
        ({"labels": None}, "'labels' is missing"),
        ({"labels": {"fault": "SOE", "severity": 7}}, "'labels.severity' is '7'"),
        ({"readings": [[0, 0, 0, 0]]}, "'readings' has 1 entries"),
        ({"frames": ["../x.png"] * 9, "readings": [], "stages": []}, "'frames.0' names '../x.png'"),
        ({"frames": ["a.png"], "readings": [], "stages": []}, "'labels.repair' cannot be carried out"),
        ({"scenario": {"seed": 1, "fault": {"name": "fire", "onset": 0}}}, "'scenario.fault.name' is 'fire'"),
        ({"scenario": None, "frames": []}, "'frames' is missing"),
        ({"colour": 1}, "'colour' is not known"),
    ],
)
def test_a_malformed_episode_names_its_record_and_field(folder, change, message):
    first, second = records_in(folder)
    rewrite(folder, [first, second | change])
    with pytest.raises(InputError, match=f"episodes.jsonl, record 2, field {message}"):
        read_episodes(folder)


def test_any_damaged_field_is_read_or_refused_by_name(folder):
    chance, record, refused = random.Random(0), records_in(folder)[1], 0
    for _ in range(60):
        holder = damaged = copy.deepcopy(record)
        while True:
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not isinstance(holder[key], dict | list) or chance.random() < 0.3:
                break
            holder = holder[key]
        holder[key] = chance.choice([None, -1, 1e300, float("nan"), "", "x", [], {}, [[]], True])
        rewrite(folder, [damaged])
        try:
            assert len(read_episodes(folder)) == 1
        except InputError as error:
            assert "record 1, field" in str(error)
            refused += 1
    assert refused > 30
