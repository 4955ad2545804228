"""Validators that several tabs use. Assign one to a name in the settings class."""

from typing import Any

from pydantic import field_validator


def needs_text(*fields: str, message: str = "It is empty. Type a sentence.") -> Any:
    """Strips these texts, and refuses a blank one. A subclass may be the one that declares them."""

    def stripped(text: str) -> str:
        if not text.strip():
            raise ValueError(message)
        return text.strip()

    return field_validator(*fields, check_fields=False)(stripped)


def needs_choice(field: str, noun: str) -> Any:
    """Refuses a setting of several choices in which none is chosen."""

    def chosen(choices: tuple[str, ...]) -> tuple[str, ...]:
        if not choices:
            raise ValueError(f"Choose at least one {noun}.")
        return choices

    return field_validator(field)(chosen)
