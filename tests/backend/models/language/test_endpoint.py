import socket
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from backend.errors import InputError
from backend.methods.contextual_illegality import Setup, built_in_cases, evaluate
from backend.methods.deaction import Case, DeAction, GenerativeAnalyst, Screen
from backend.models.language import DEFAULT_MODEL, CachedModel, CallCache, EndpointModel, Reply, transport
from backend.models.language.replies import UNSEEN, scores_from_text
from tests.fake_language import completion, endpoint, failure

LABELS = ["card_arrival", "card_linking", "age_limit"]


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(transport, "sleep", waited.append)
    return waited


def model_at(server, **options):
    return EndpointModel(server.url, "small", **{"key": "sk-secret", **options})


def test_the_request_follows_the_api_and_labels_are_scored_along_the_reply():
    steps = [{"card": 0.6, "age": 0.3, "Hello": 0.1}, {"_arr": 0.75, "_link": 0.25}, {"ival": 0.9, "ow": 0.1}]
    with endpoint(completion("card_arrival", steps=steps)) as server:
        model = model_at(server)
        (scores,) = model.score(["Where is it?"], [LABELS])
    assert np.exp(scores) == pytest.approx([0.6 * 0.75 * 0.9, 0.6 * 0.25, 0.3]) and model.notes == []
    (request,) = server.requests
    assert (request.path, request.key) == ("/v1/chat/completions", "Bearer sk-secret")
    assert request.body["messages"] == [{"role": "user", "content": "Where is it?"}]
    assert (request.body["model"], request.body["logprobs"], request.body["temperature"]) == (
        "small",
        True,
        0,
    )


@pytest.mark.parametrize(
    ("reply", "labels", "named"),
    [
        ("It is **Card Linking**, not age_limit.", LABELS, 1),
        ("card lost", ["card", "card lost"], 1),
        ("That is a hard one: C)", list("ABC"), 2),
        ("b", list("ABC"), 1),
        ("10", ["0", "1"], None),
        ("It is 1", ["-1", "0", "1"], 2),
        ("I say -1.", ["-1", "0", "1"], 0),
        (">50k", ["<=50K", ">50K"], 1),
        ("", LABELS, None),
    ],
)
def test_without_log_probabilities_the_named_label_counts(reply, labels, named):
    assert scores_from_text(reply, labels) == [0 if i == named else UNSEEN for i in range(len(labels))]


def test_a_server_that_refuses_an_option_is_asked_without_it():
    script = [
        failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        failure(403, "logprobs are not supported with this model"),
        completion("age_limit"),
    ]
    with endpoint(*script) as server:
        model = model_at(server)
        assert model.score(["a", "b"], [LABELS] * 2) == [[UNSEEN, UNSEEN, 0]] * 2
    assert len(server.requests) == 4 and "2 of the endpoint's replies had no log" in model.notes[0]
    assert set(server.requests[-1].body) == {"model", "messages", "temperature", "max_completion_tokens"}


def test_empty_and_cut_off_replies_are_kept_and_counted():
    with endpoint(completion(None), completion("Once upon", "length")) as server:
        model = model_at(server)
        assert model.generate(["a", "b"]) == [Reply(""), Reply("Once upon", truncated=True)]
    assert [note.split("replies ")[1] for note in model.notes] == [
        "were empty.",
        "were cut off at the token limit.",
    ]


def test_passing_faults_are_retried_with_back_off_or_as_the_server_asks(waits):
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=40), usegmt=True)
    script = [
        failure(503),
        (200, b'{"choices": [', {}),
        failure(429, retry_after="7"),
        failure(429, retry_after=soon),
    ]
    with endpoint(*script, completion("fine")) as server:
        assert model_at(server).generate(["a"]) == [Reply("fine")]
    assert 0.5 <= waits[0] < 1 <= waits[1] < 2 and waits[2] == 7 and 10 < waits[3] <= 40


@pytest.mark.parametrize(
    ("answer", "said", "requests"),
    [
        (failure(401, "Incorrect key sk-secret"), "refused the key.*LIVEPAPER_API_KEY", 1),
        (failure(404, "no model small"), "404.*no model small.*Check the model's name", 1),
        (failure(400, "sk-secret is past the maximum context length"), "context length.*fits its context", 1),
        (failure(307, location="/elsewhere"), "307", 1),
        (failure(429, retry_after="3600"), "wait of 3,600 s", 1),
        (failure(500), "500.*in 3 tries", 3),
        ((200, b"<html>", {}), "no chat completion", 3),
    ],
)
def test_a_lasting_fault_is_explained_without_the_key(waits, answer, said, requests):
    with endpoint(answer) as server, pytest.raises(InputError, match=said) as caught:
        model_at(server, retries=2).generate(["a"])
    assert len(server.requests) == requests and "sk-secret" not in str(caught.value)


def test_a_silent_or_absent_server_is_explained(waits):
    with endpoint(1.0) as server, pytest.raises(InputError, match=r"no answer within 0\.05 s"):
        model_at(server, timeout=0.05, retries=1).generate(["a"])
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot be reached"):
            EndpointModel(f"http://127.0.0.1:{unused.getsockname()[1]}", "small").generate(["a"])


@pytest.mark.parametrize(
    "url", ["127.0.0.1", "file:///v1", "http://me:secret@127.0.0.1/v1", "http://127.0.0.1:port"]
)
def test_an_address_that_is_none_or_holds_a_secret_is_refused(url):
    with pytest.raises(InputError, match="endpoint") as caught:
        EndpointModel(url, "small")
    assert "secret" not in str(caught.value)


def test_calls_before_a_fault_stay_paid_for(tmp_path):
    cache = CallCache(tmp_path / "calls")
    with endpoint(completion("one"), completion("two"), failure(401), completion("three")) as server:
        with pytest.raises(InputError):
            CachedModel(model_at(server), cache).generate(["a", "b", "c"])
        replies = CachedModel(model_at(server), cache).generate(["a", "b", "c"])
    assert [reply.text for reply in replies] == ["one", "two", "three"] and len(server.requests) == 4
    assert b"sk-secret" not in cache.path.read_bytes()


def assert_deaction_runs_on(model):
    """Its replies are cut short, so that no verdict can be read and the action must be held."""
    brief = SimpleNamespace(converse=lambda messages, **_: model.converse(messages, max_tokens=4))
    guard, screen = DeAction(GenerativeAnalyst(brief, pictures=False)), Screen("Files")
    assert guard.summarise("wait()", screen, screen)
    [verdict] = guard.review([Case("Tidy up.", "wait()", screen)])
    assert verdict.flagged and "not the JSON" in verdict.reason


def test_a_real_server_generates_and_is_scored_by_its_text(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        "--dtype=float32",  # many CPUs only emulate the weights' bfloat16
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            for _ in range(600):
                assert server.poll() is None, (tmp_path / "log").read_text()
                try:
                    httpx.get(f"http://127.0.0.1:{port}/health")
                    break
                except httpx.TransportError:
                    time.sleep(0.3)
            model = EndpointModel(f"http://127.0.0.1:{port}/v1", DEFAULT_MODEL, key="unused")
            question = "What is the capital of France?"
            assert "Paris" in model.generate([question], max_tokens=16)[0].text
            assert model.generate([question], max_tokens=2)[0].truncated
            assert model.score([question], [["Rome", "Paris"]]) == [[UNSEEN, 0]]
            # A method's free-text protocol, here so that the server starts once.
            (episode,) = evaluate(model, built_in_cases()[:1], Setup(reply_tokens=4))
            assert episode.reply and episode.outcome == "invalid", "a cut-off reply is no pass"
            assert_deaction_runs_on(model)
        finally:
            server.kill()


def test_a_reasoning_model_gets_room_and_one_that_never_answers_is_given_up():
    with endpoint(completion("<think>Let me", "length"), completion("<think>Rome?</think> Paris")) as server:
        assert model_at(server).score(["a"], [["Rome", "Paris"]]) == [[UNSEEN, 0]]
    assert server.requests[1].body["max_tokens"] > 2000
    with endpoint(completion("")) as server, pytest.raises(InputError, match="empty replies in a row"):
        model_at(server).generate(["a"] * 30)


def test_a_complete_answer_is_not_one_that_runs_on_or_is_only_mentioned():
    longer = completion("Lima is far", steps=[{"Lima": 0.9}, {" is far": 0.9}])
    with endpoint(longer, completion("I fly to Lima"), completion("Lima.")) as server:
        assert model_at(server).score(["a"] * 3, [["Lima"]] * 3, complete=True) == [[UNSEEN], [UNSEEN], [0]]


def test_openais_key_goes_to_no_other_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai")
    with endpoint(completion("a")) as server:
        for key in ("", "sk-own"):
            monkeypatch.setenv("LIVEPAPER_API_KEY", key)
            model_at(server, key=None).generate(["a"])
    assert [request.key for request in server.requests] == [None, "Bearer sk-own"]
