"""The fitted selector, and its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel, Field
from safetensors import SafetensorError
from safetensors.torch import load, save

from backend import limits
from backend.errors import InputError, MissingDependencyError
from backend.installation import PROGRAM
from backend.methods.smile.greedy import best_path
from backend.methods.smile.pool import Pool
from backend.methods.smile.surrogate import Surrogate
from backend.methods.smile.task import Example, Kind, Task
from backend.models.embedding import Embeds, shared_embedder
from backend.models.language.interface import Message
from backend.models.weight_files import header_in

FORMAT, VERSION = "livepaper-smile-selector", 1


@dataclass(frozen=True)
class Selection:
    messages: list[Message]  # the whole prompt, for any chat API
    instruction: str
    examples: list[Example]  # in the prompt's order
    score: float  # the surrogate's value


class _Header(BaseModel):
    format: str = FORMAT
    version: int = VERSION
    model: str
    embedder: str
    kind: Kind
    labels: list[str]
    instructions: list[str] = Field(min_length=1, max_length=100)
    examples: list[tuple[str, str]] = Field(min_length=1)
    costs: list[int]
    k: int = Field(ge=0, le=100)
    tokens: int


@dataclass(frozen=True)
class Selector:
    """Chooses a prompt for any query, with no call to a language model. `model` gave the feedback."""

    pool: Pool
    instructions: list[str]
    surrogate: Surrogate
    model: str = ""

    def select(self, query: str) -> Selection:
        if not query.strip():
            raise InputError("The query is empty. Give it some text.")
        (seen,) = self.pool.queries([query])
        path = best_path(self.surrogate, self.pool, [seen])
        instruction, examples = self.instructions[path.instruction], path.pick.examples
        messages = self.pool.chat(instruction, examples, seen)
        return Selection(messages, instruction, self.pool.shown(examples, seen), path.value)

    def to_bytes(self) -> bytes:
        """A safetensors file: the weights, and the texts as JSON in its metadata."""
        pool = self.pool
        header = _Header(
            model=self.model,
            embedder=pool.embedder.name,
            kind=pool.task.kind,
            labels=list(pool.task.labels),
            instructions=self.instructions,
            examples=list(pool.examples),
            costs=pool.costs.tolist(),
            k=pool.k,
            tokens=pool.tokens,
        )
        tensors = {**self.surrogate.state_dict(), "centres": pool.centres}
        return save(tensors, {"livepaper": header.model_dump_json()})

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | Path, embedder: Embeds | None = None) -> Self:
        """`embedder` stands in for the one that the file names, for example if its folder has moved."""
        try:
            return cls.from_bytes(Path(path).read_bytes(), embedder)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None

    @classmethod
    def from_bytes(cls, data: bytes, embedder: Embeds | None = None) -> Self:
        try:
            return cls._parse(data, embedder)
        except (InputError, MissingDependencyError):
            raise
        except (IndexError, KeyError, RuntimeError, SafetensorError, TypeError, ValueError):
            raise InputError(
                f"The file is damaged, or no selector. Make one with: {PROGRAM} run smile"
            ) from None

    @classmethod
    def _parse(cls, data: bytes, embedder: Embeds | None) -> Self:
        tensors, fields = load(data), header_in(data)
        if fields["format"] == FORMAT and fields["version"] > VERSION:
            raise InputError(f"The selector has format version {fields['version']}. Update Livepaper.")
        header = _Header(**fields)
        limits.POOL.check(len(header.examples), "The selector's pool", "Fit one with a smaller pool")
        finite = all(torch.isfinite(tensor).all() for tensor in tensors.values())
        if header.format != FORMAT or len(header.costs) != len(header.examples) or not finite:
            raise ValueError
        pool = Pool(
            [Example(*pair) for pair in header.examples],
            Task(header.kind, tuple(header.labels)),
            embedder or shared_embedder(header.embedder),
            header.costs,
            header.k,
            header.tokens,
            tensors.pop("centres"),
        )
        sizes = len(header.instructions), pool.coverage.shape[1], len(pool.centres)
        surrogate = Surrogate(*sizes, heads=len(tensors["last"]))
        surrogate.load_state_dict(tensors)
        return cls(pool, header.instructions, surrogate.requires_grad_(False), header.model)
