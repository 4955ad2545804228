"""Stand-ins with known answers: an embedder, a language model, and an endpoint on loopback."""

import base64
import io
import json
import math
import threading
import time
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image

from backend.models.language import Reply
from backend.models.language.interface import messages_of, transcript


class BagOfWords:
    name = "bag of words"

    def __call__(self, texts):
        vectors = torch.zeros(len(texts), 64)
        for row, text in enumerate(texts):
            for word in text.lower().split():
                vectors[row] += torch.from_numpy(
                    np.random.default_rng(zlib.crc32(word.encode())).normal(size=64)
                )
        return torch.nn.functional.normalize(vectors, dim=1)


class Copycat:
    """Favours the answers that its examples show. `heed(instruction, examples)` says how strongly."""

    name = identity = "copycat"
    context, batch = 2000, 8

    def __init__(self, heed=lambda instruction, examples: 1.0):
        self.heed, self.prompts = heed, []

    def score(self, prompts, continuations, *, complete=False):
        self.prompts += prompts
        scores = []
        for prompt, texts in zip(prompts, continuations, strict=True):
            shown = [message["content"] for message in messages_of(prompt) if message["role"] == "assistant"]
            weight = self.heed(messages_of(prompt)[0]["content"], shown)
            scores.append([weight * math.log1p(shown.count(text)) - 5 for text in texts])
        return scores

    def generate(self, prompts, *, max_tokens=32, temperature=0.0, seed=0):
        self.prompts += prompts
        return [Reply(messages_of(prompt)[-2:][0]["content"][:40]) for prompt in prompts]

    def render(self, prompt):
        return transcript(prompt)

    def count_tokens(self, text):
        return len(text.split())


def completion(text, finish="stop", steps=None):
    """`steps` are {token: probability}, with the generated token first."""
    content = steps and [
        {**entries[0], "top_logprobs": entries}
        for step in steps
        for entries in [
            [{"token": token, "logprob": math.log(p), "bytes": None} for token, p in step.items()]
        ]
    ]
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return 200, {"choices": [{**choice, "logprobs": content and {"content": content}}]}, {}


def calling(*calls, text=None):
    """A completion with tool calls, each (name, arguments). Arguments that are a string go as they are."""
    status, body, headers = completion(text, "tool_calls")
    body["choices"][0]["message"]["tool_calls"] = [
        {
            "id": f"id{index}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for index, (name, given) in enumerate(calls)
    ]
    return status, body, headers


def parts_in(body):
    """A request's messages as a flat list of parts."""
    return [
        part
        for message in body["messages"]
        for content in [message["content"] or ""]
        for part in ([{"type": "text", "text": content}] if isinstance(content, str) else content)
    ]


def text_in(body):
    return "\n".join(part["text"] for part in parts_in(body) if part["type"] == "text")


def pictures_in(body):
    urls = [part["image_url"]["url"] for part in parts_in(body) if part["type"] == "image_url"]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


def failure(status, message="no", **headers):
    return status, {"error": {"message": message}}, {name.replace("_", "-"): v for name, v in headers.items()}


@contextmanager
def endpoint(*script):
    """Answers with each item of `script` in turn, and then keeps to the last.

    An item is (status, body, headers), a function from the request to one, or seconds to stall.
    """
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            seen.append(SimpleNamespace(path=self.path, body=body, key=self.headers["authorization"]))
            item = script[min(len(seen), len(script)) - 1]
            if isinstance(item, float):
                return time.sleep(item)
            status, reply, headers = item(body) if callable(item) else item
            data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            self.send_response(status)
            for name, value in {**headers, "content-length": str(len(data))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/v1", requests=seen)
        server.shutdown()
