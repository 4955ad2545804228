import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.data.conversations import Citation, Turn, read_conversations
from backend.data.passages import pooled_corpus, read_passages
from backend.errors import InputError

PAIRS = [("Où is the café?", "By the river."), ("Is it open?", "Until <b>six</b>.")]
TURNS = [Turn((), *PAIRS[0]), Turn((PAIRS[0],), *PAIRS[1])]
TEXTS = ("The café is by the river, on the left.", 'It shuts at "six" sharp.')


def messages(role="role", content="content", names=("user", "assistant")):
    return [{role: name, content: text} for pair in PAIRS for name, text in zip(names, pair, strict=True)]


def saved(tmp_path, content, name="talk.jsonl", encoding="utf-8"):
    text = content if isinstance(content, str) else "\n\n".join(map(json.dumps, content))
    (path := tmp_path / name).write_text(text, encoding=encoding)
    return path


FORMS = {
    "messages": [{"messages": [{"role": "system", "content": "Be brief."}, *messages()]}],
    "capitals": [{"Messages": messages("Role", "Content", ("USER", "Assistant"))}],
    "sharegpt": [[{"conversations": messages("from", "value", ("human", "gpt"))}]],
    "wrapped": [{"data": [{"messages": messages()}]}],
    "bare list": [messages()],
    "one message a line": [message | {"conversation_id": 7} for message in messages()],
    "parts": [{"messages": [m | {"content": [{"type": "text", "text": m["content"]}]} for m in messages()]}],
    "turns": [{"turns": [{"query": query, "response": response} for query, response in PAIRS]}],
    "greeting": [{"messages": [{"role": "assistant", "content": "Hello!"}, *messages()]}],
    "repeated": [{"messages": messages()}] * 2,
    "a log of requests": [{"messages": messages()[:end]} for end in (1, 2, 3, 4)],
    "a log with ids": [{"messages": messages()[:end], "session_id": "a"} for end in (1, 3, 4)],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_turns(tmp_path, form):
    (conversation,) = read_conversations(saved(tmp_path, FORMS[form], encoding="utf-16")).conversations
    assert conversation.turns == TURNS


def test_a_missing_response_stays_empty_and_messages_in_a_row_are_joined(tmp_path):
    said = [("user", "A"), ("user", "B"), ("assistant", None), ("user", "C")]
    path = saved(tmp_path, [{"messages": [{"role": role, "content": text} for role, text in said]}])
    assert read_conversations(path).conversations[0].turns == [Turn((), "A B"), Turn((("A B", ""),), "C")]


@pytest.mark.parametrize(
    "unasked",
    [
        [{"role": "user", "content": " "}, {"role": "assistant", "content": "Pardon?"}],
        [{"query": None, "response": "Pardon?"}],
        [{"passage": "Pardon?"}],
    ],
)
def test_the_response_to_an_empty_query_joins_no_other_turn(tmp_path, unasked):
    said = [*messages()[:2], *unasked, *messages()[2:]]
    file = read_conversations(saved(tmp_path, [{"messages": said}]))
    assert file.conversations[0].turns == TURNS
    assert file.notes == ("Left out 1 turn with an empty query.",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"prompt": "x"}], "record 1, holds no messages"),
        ([{"messages": []}], "holds no query"),
        ([{"messages": [{"role": "narrator", "content": "x"}]}], "the role 'narrator'"),
        ('{"messages": [{"role": "us', "truncated"),
        ("query,response\na,b", "not valid JSON"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_conversations(saved(tmp_path, content))


KEYS = [
    "messages",
    "role",
    "content",
    "turn",
    "query",
    "input",
    "targets",
    "contexts",
    "passage",
    "text",
    "id",
]
JSON = st.recursive(
    st.sampled_from([None, 3, "", "user", "assistant", "some words", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=12,
)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(st.lists(JSON, min_size=1, max_size=2))
def test_any_json_is_read_or_refused(tmp_path_factory, values):
    path = saved(tmp_path_factory.getbasetemp(), values)
    with suppress(InputError):
        assert all(turn.query for each in read_conversations(path).conversations for turn in each.turns)
    with suppress(InputError):
        assert all(read_passages(path).texts)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", [{"_id": f"00{number}", "Text": text} for number, text in enumerate(TEXTS, 1)]),
        ("a.json", json.dumps(TEXTS)),
        (
            "a.csv",
            'id;passage\n001;The café is by the river, on the left.\n002;"It shuts at ""six"" sharp."\n3;',
        ),
        ("a.tsv", f"1\t{TEXTS[0]}\n2\t{TEXTS[1]}"),
        ("a.txt", "\n".join(TEXTS)),
        ("a.md", TEXTS[0].replace(", ", ",\n") + "\n\n" + TEXTS[1]),
    ],
)
def test_passages_are_found_by_id_or_by_text(tmp_path, name, content):
    corpus = read_passages(saved(tmp_path, content, name))
    assert corpus.texts == TEXTS
    assert [corpus.find(cited) for cited in (Citation("002"), Citation(text=TEXTS[1]), Citation("9"))] == [
        1,
        1,
        None,
    ]


@pytest.mark.parametrize("content", ["[]", '{"id": "a", "text": " "}', " \n"])
def test_an_empty_corpus_is_refused(tmp_path, content):
    with pytest.raises(InputError, match="empty"):
        read_passages(saved(tmp_path, content))


def test_cast_gives_its_passage_as_the_response_and_hides_its_rewrites(real_data):
    file = read_conversations(path := real_data / "conversational" / "cast2021_manual_evaluation_topics.json")
    assert (file.records, sum(len(each.turns) for each in file.conversations)) == (26, 239)
    third = file.conversations[0].turns[2]
    assert (third.query, len(third.history)) == ("How deadly is it?", 2)
    assert file.conversations[0].gold[2] == (Citation(text=third.response),)
    assert read_passages(path).texts == pooled_corpus(file.conversations).texts


def test_mtrag_gives_one_turn_a_task(real_data):
    file = read_conversations(real_data / "conversational" / "mtrag_un_clapnq.jsonl")
    assert [len(each.turns) for each in file.conversations] == [1] * 142
    assert sum(bool(each.gold[0]) for each in file.conversations) == 108
    assert all(each.turns[0].response for each in file.conversations)
    assert len(pooled_corpus(file.conversations).texts) == 312


def test_a_gap_that_python_wrote_as_nan_is_no_response(tmp_path):
    talk = [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": float("nan")}]
    found = read_conversations(saved(tmp_path, [{"messages": talk}]))
    assert found.conversations[0].turns == [Turn((), "Why?", "")]
