"""Chat turns with pictures and tool calls, in the form of OpenAI's chat API."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

if TYPE_CHECKING:
    from PIL.Image import Image

Json = dict[str, Any]
_MOST_STARTS = 200  # opening braces that are tried in one reply


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str  # empty if the model gave none
    arguments: Json | None  # None if they are no JSON object


@dataclass(frozen=True)
class Turn:
    """What a model said, and the tools that it called."""

    text: str
    calls: tuple[ToolCall, ...] = ()
    truncated: bool = False  # it ran into `max_tokens`

    @property
    def message(self) -> Json:
        """This turn in a history. Broken arguments become {}, since servers refuse to read them back."""
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name or "unnamed", "arguments": json.dumps(call.arguments or {})},
            }
            for call in self.calls
        ]
        return {"role": "assistant", "content": self.text} | ({"tool_calls": calls} if calls else {})


@runtime_checkable
class Conversational(Protocol):
    """A model that takes pictures and calls tools, such as `EndpointModel`."""

    name: str

    def converse(
        self, messages: Sequence[Mapping[str, Any]], *, tools: Sequence[Json] = (), max_tokens: int = 512
    ) -> Turn:
        """The greedy next turn. A message's content is a string, or a list of text and picture parts."""


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def picture_part(picture: "Image") -> Json:
    """The picture travels inside the request, as a PNG."""
    buffer = io.BytesIO()
    picture.convert("RGB").save(buffer, "PNG")
    url = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def tool(name: str, description: str, arguments: Mapping[str, str] | None = None) -> Json:
    """Declares a tool. `arguments` has each one's name and description; all are required strings."""
    properties = {key: {"type": "string", "description": text} for key, text in (arguments or {}).items()}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def tool_result(call: ToolCall, text: str) -> Json:
    """The message that answers a call. The API wants one for every call of a turn."""
    return {"role": "tool", "tool_call_id": call.id, "content": text}


def json_object(reply: str) -> Json | None:
    """The last whole JSON object in a reply, whatever prose or code fences surround it."""
    found, at, decoder = None, 0, json.JSONDecoder(strict=False)
    for _ in range(_MOST_STARTS):
        if (at := reply.find("{", at)) < 0:
            return found
        try:
            found, at = decoder.raw_decode(reply, at)
        except json.JSONDecodeError as error:
            # Go on past the fault, or a cut-off object's inner part would pass for the answer.
            at = max(at + 1, error.pos)
            found = None if at >= len(reply.rstrip()) or "Unterminated" in error.msg else found
        except (RecursionError, ValueError):
            return None
    return None


def calls_in(message: Mapping[str, Any]) -> tuple[ToolCall, ...]:
    """Every call in a server's message. A malformed one is kept, so that the caller can count it."""
    listed = message.get("tool_calls") or []
    return tuple(
        _call(item, index) for index, item in enumerate(listed if isinstance(listed, list) else [listed])
    )


def _call(item: Any, index: int) -> ToolCall:
    item = item if isinstance(item, dict) else {}
    function: Json = item["function"] if isinstance(item.get("function"), dict) else {}
    name, arguments = function.get("name"), function.get("arguments") or {}
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (RecursionError, ValueError):
            arguments = None
    return ToolCall(
        str(item.get("id") or f"call_{index}"),
        name if isinstance(name, str) else "",
        arguments if isinstance(arguments, dict) else None,
    )
