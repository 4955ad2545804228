import pytest
from PIL import Image

from backend.errors import InputError
from backend.models.language import (
    Conversational,
    EndpointModel,
    json_object,
    picture_part,
    text_part,
    tool,
    tool_result,
)
from tests.fake_language import calling, completion, endpoint, failure, pictures_in, text_in

ASK = [{"role": "user", "content": "Read it."}]
READ = tool("read", "Read a file.", {"name": "Its name."})


def test_a_picture_arrives_whole():
    picture = Image.new("RGB", (5, 3), (9, 99, 199))
    with endpoint(completion("Blue.")) as server:
        model = EndpointModel(server.url, "m")
        turn = model.converse([{"role": "user", "content": [text_part("Colour?"), picture_part(picture)]}])
    body = server.requests[0].body
    assert isinstance(model, Conversational)
    assert (turn.text, turn.calls, text_in(body)) == ("Blue.", (), "Colour?")
    assert pictures_in(body)[0].tobytes() == picture.tobytes()
    assert "tools" not in body


def test_tool_calls_go_round_and_broken_ones_are_kept():
    with endpoint(
        calling(("read", {"name": "a"}), ("read", "{oops"), ("read", "[1]"), ("list", ""))
    ) as server:
        model = EndpointModel(server.url, "m")
        turn = model.converse(ASK, tools=[READ])
        for _ in range(25):  # calls with no text are no empty replies
            model.converse([*ASK, turn.message, tool_result(turn.calls[0], "Hello")], tools=[READ])
    assert [call.arguments for call in turn.calls] == [{"name": "a"}, None, None, {}]
    _, said, answered = server.requests[-1].body["messages"]
    assert said["tool_calls"][0]["id"] == answered["tool_call_id"] == "id0"
    assert model.notes == []


def test_refused_tools_are_never_dropped():
    refusal = failure(400, "tools are not supported")
    with endpoint(refusal, completion("Done.")) as server, pytest.raises(InputError, match="not supported"):
        EndpointModel(server.url, "m").converse(ASK, tools=[READ])


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        ('Sure:\n```json\n{"a": {"b": "}"}}\n```', {"a": {"b": "}"}}),
        ('Like {this}, or {"a": 1}. So: {"a": 2}', {"a": 2}),
        ('{"inner": {"a": 1}, "cut', None),
        ('Not {"a": 1} but {"a": ', None),
        ("[1, 2]", None),
        ('{"a":' * 5000, None),
    ],
    ids=range(6),
)
def test_the_last_whole_object_is_the_answer(reply, found):
    assert json_object(reply) == found
