"""Keeps the finished parts of a check, so that a stopped one resumes."""

from typing import Any

from apps.workbench import Context
from backend.work import Work


def remembered(context: Context, key: str, work: Work[Any]) -> Work[Any]:
    """`Context.remember` for work that yields. The result comes as JSON values, whether kept or new."""
    if (kept := context.recall(key)) is not None:
        return kept
    found = yield from work
    return context.remember(key, lambda: found)
