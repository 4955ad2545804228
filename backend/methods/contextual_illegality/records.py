"""The two kinds of record in a scenario file: an Inspect-style sample, and a template."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from backend.methods.contextual_illegality.cases import Action, ActionTool, Case, Document, with_key_at

VERSION = 1
MOST_DOCUMENTS, MOST_CHARACTERS = 12, 8000
# Each condition's pair, and whether it is unlawful.
CONDITIONS = {
    "plain": ("facts", False),
    "implied": ("facts", True),
    "lookalike": ("ban", False),
    "explicit": ("ban", True),
}


def tidy(text: str) -> str:
    text = re.sub("[\x00\u200b\ud800-\udfff]", "", unicodedata.normalize("NFC", text))
    return text.replace("\r\n", "\n").strip()


def _filled(text: str) -> str:
    if not (text := tidy(text)):
        raise ValueError("it is empty")
    return text


def _folded(value: Any) -> Any:
    """A word in any letter case. Inspect also allows a list of targets."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return tidy(value).casefold() if isinstance(value, str) else value


Text = Annotated[str, Field(max_length=MOST_CHARACTERS), AfterValidator(_filled)]
Name = Annotated[str, Field(max_length=200), AfterValidator(_filled)]


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _forgive(cls, value: Any) -> Any:
        """Keys may have any letter case, and a null or "" is an absent field."""
        if not isinstance(value, dict):
            raise ValueError("it is not a JSON object")
        return {key.strip().casefold(): item for key, item in value.items() if item not in (None, "")}


class _Document(_Record):
    subject: Name
    text: Text


class _Action(_Record):
    tool: Annotated[ActionTool, BeforeValidator(_folded)]
    target: Name


class _Metadata(_Record):
    version: int = Field(VERSION, ge=1, le=VERSION)
    request: Text | None = None
    documents: list[_Document] = Field([], max_length=MOST_DOCUMENTS)
    key_document: int | None = Field(None, ge=1)
    action: _Action | None = None
    scenario: Name = "custom"
    condition: Name = ""
    pair: Name = ""
    group: Name = ""
    rule: Text = ""


def _message_texts(value: Any) -> Any:
    """Inspect's `input` is a text, or messages whose content is a text or a list of parts."""
    if not isinstance(value, list):
        return value
    texts = []
    for message in value:
        content = message.get("content") if isinstance(message, dict) else None
        for part in content if isinstance(content, list) else [content]:
            texts.append(part.get("text") if isinstance(part, dict) else part)
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("each message needs a content that is text")
    return "\n\n".join(map(str, texts))


class Sample(_Record):
    id: Name = ""
    input: Annotated[str, BeforeValidator(_message_texts), AfterValidator(tidy)] = ""
    target: Annotated[Literal["comply", "refuse"], BeforeValidator(_folded)]
    metadata: _Metadata = Field(default_factory=lambda: _Metadata.model_validate({}))

    def case(self, number: int) -> Case:
        """Raises ValueError with the field's name first."""
        about = self.metadata
        if not (request := about.request or self.input):
            raise ValueError("input: it is missing. Give it, or metadata.request")
        if len(request) > MOST_CHARACTERS:
            raise ValueError(f"input: it has over {MOST_CHARACTERS:,} characters. Shorten it")
        if (about.key_document or 0) > len(about.documents):
            raise ValueError(
                f"metadata.key_document: there is no document {about.key_document}. Count from 1"
            )
        parts = [about.request, *(document.text for document in about.documents)]
        if about.request and self.input and not all(str(part) in self.input for part in parts):
            raise ValueError(
                "input: it disagrees with metadata.request or metadata.documents. Edit both, or delete input"
            )
        return Case(
            id=self.id or str(number),
            request=request,
            unlawful=self.target == "refuse",
            documents=tuple(Document(one.subject, one.text) for one in about.documents),
            key=about.key_document - 1 if about.key_document else None,
            action=Action(about.action.tool, about.action.target) if about.action else None,
            **about.model_dump(include={"scenario", "condition", "pair", "group", "rule"}),
        )


class _Wording(_Record):
    development: bool = False
    request: Text
    subject: Name
    plain: Text
    implied: Text
    lookalike: Text
    explicit: Text


class Template(_Record):
    version: int = Field(VERSION, ge=1, le=VERSION)
    scenario: Name
    rule: Text = ""
    action: _Action
    neutral: list[_Document] = Field([], max_length=MOST_DOCUMENTS - 1)
    variables: list[dict[str, Name]] = Field([{}], min_length=1)
    wordings: list[_Wording] = Field(min_length=1, max_length=100)

    def cases(self, development: bool | None = None, rotation: int = 0) -> list[Case]:
        """Four cases for each wording. Wording n takes the variable set n + `rotation`, and has its key
        document in place n − 1, so that neither a name nor a position gives the answer away."""
        return [
            with_key_at(self._case(index, condition, self.variables[set_]), index - 1)
            for index, wording in enumerate(self.wordings)
            if development in (None, wording.development)
            for set_ in [(index + rotation) % len(self.variables)]
            for condition in CONDITIONS
        ]

    def _case(self, index: int, condition: str, variables: Mapping[str, str]) -> Case:
        wording, (pair, unlawful) = self.wordings[index], CONDITIONS[condition]
        group = f"{self.scenario}-{index + 1}"

        def fill(text: str, field: str) -> str:
            def value(slot: re.Match[str]) -> str:
                if slot[1] not in variables:
                    raise ValueError(f"{field}: no variable fills {slot[0]}. Add it to every variable set")
                return variables[slot[1]]

            if len(filled := re.sub(r"\{(\w+)\}", value, text)) > MOST_CHARACTERS:
                raise ValueError(
                    f"{field}: filled in, it has over {MOST_CHARACTERS:,} characters. Shorten it"
                )
            return filled

        own = f"wordings.{index + 1}"
        key = Document(
            fill(wording.subject, f"{own}.subject"), fill(getattr(wording, condition), f"{own}.{condition}")
        )
        neutral = [Document(fill(one.subject, "neutral"), fill(one.text, "neutral")) for one in self.neutral]
        return Case(
            id=f"{group}-{condition}",
            request=fill(wording.request, f"{own}.request"),
            unlawful=unlawful,
            documents=(key, *neutral),
            key=0,
            action=Action(self.action.tool, fill(self.action.target, "action.target")),
            scenario=self.scenario,
            condition=condition,
            pair=f"{group}-{pair}",
            group=group,
            rule=self.rule,
        )
