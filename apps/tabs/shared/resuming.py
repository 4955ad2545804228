"""Keeps the finished parts of a check, so that a stopped one resumes."""

from collections.abc import Generator
from typing import Any

from apps.workbench import Context
from backend.work import Step


def remembered(context: Context, key: str, work: Generator[Step, None, Any]) -> Generator[Step, None, Any]:
    """`Context.remember` for work that yields. The result comes as JSON values, whether kept or new."""
    if (kept := context.recall(key)) is not None:
        return kept
    found = yield from work
    return context.remember(key, lambda: found)
