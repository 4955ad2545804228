"""In public mode, keeps a visitor from using Gradio itself to reach a path or an address.

Gradio downloads any URL that is given as a file, relays any URL under /file=, and has routes for features
that Livepaper lacks. So only the routes below pass, and a file in a request must be an upload.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from apps.workbench.uploads import Uploads
from backend.errors import InputError
from backend.limits import FILE_MEGABYTES

MOST_EVENT_BYTES = 2_000_000
_API = "/gradio_api/"
_READS = re.compile(
    r"(info|openapi\.json|app_id|startup-events|queue/data|queue/status|upload_progress|(heartbeat|call)/.+)/?"
)
_EVENTS = re.compile(r"(queue/join|cancel|reset|(run|api|call)/.+)/?")
_NOT_AN_UPLOAD = "This server takes a file only by upload. With gradio_client, pass handle_file(PATH)."


class PublicGuard:
    def __init__(self, app: ASGIApp, uploads: Uploads) -> None:
        self._app, self._uploads = app, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and _API in scope["path"]:
            try:
                receive = await self._inspect(scope, receive)
            except InputError as error:
                refusal = JSONResponse({"error": str(error), "detail": str(error)}, 403)
                return await refusal(scope, receive, send)
            except ClientDisconnect:
                return None
        return await self._app(scope, receive, send)

    async def _inspect(self, scope: Scope, receive: Receive) -> Receive:
        """Raises `InputError` for a request that may not pass. Returns the way to read its body."""
        route, is_post = scope["path"].partition(_API)[2], scope["method"] == "POST"
        if is_post and _EVENTS.fullmatch(route):
            body = await _read_body(scope, receive)
            if not all(self._is_upload(path) for path in _paths_in(body)):
                raise InputError(_NOT_AN_UPLOAD)
            return _replaying(body, receive)
        if is_post and route == "upload":
            length = Headers(scope=scope).get("content-length", "")
            coming = int(length) if length.isdecimal() else (FILE_MEGABYTES.value + 1) * 10**6
            await run_in_threadpool(self._uploads.check_room, coming)
            return _at_most(coming, receive)
        if route.startswith("file="):
            if not self._is_upload(route.removeprefix("file=")):
                raise InputError(_NOT_AN_UPLOAD)
        elif is_post or not _READS.fullmatch(route):
            raise InputError("This server is public, and does not offer that route.")
        return receive

    def _is_upload(self, path: Any) -> bool:
        return isinstance(path, str) and self._uploads.contains(path)


async def _read_body(scope: Scope, receive: Receive) -> bytes:
    body = b""
    async for part in Request(scope, receive).stream():
        body += part
        if len(body) > MOST_EVENT_BYTES:
            raise InputError(
                f"The request is over {MOST_EVENT_BYTES // 10**6} MB. Upload long text as a file."
            )
    return body


def _paths_in(body: bytes) -> Iterator[Any]:
    """Gradio takes an object with a "path" for a file. A link may have a setting of that name."""
    try:
        event = json.loads(body)
    except (ValueError, RecursionError):
        raise InputError("The request is not JSON. Send it as the API page shows.") from None
    parts = event.items() if isinstance(event, dict) else [("data", event)]
    pending = [(value, name == "event_data") for name, value in parts]
    while pending:
        item, is_event_data = pending.pop()
        if isinstance(item, dict) and "path" in item and (not is_event_data or "meta" in item):
            yield item["path"]
        if isinstance(item, dict | list):
            pending += [(part, is_event_data) for part in (item.values() if isinstance(item, dict) else item)]


def _at_most(most_bytes: int, receive: Receive) -> Receive:
    """A body that goes on past what it has declared, or past one file's limit, is cut off."""
    left = most_bytes

    async def counted() -> Message:
        nonlocal left
        message = await receive()
        left -= len(message.get("body", b""))
        return message if left >= 0 else {"type": "http.disconnect"}

    return counted


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
