"""Reads an agent's action code. It is parsed, and never run."""

import ast
import io
import re
import tokenize
import warnings

from backend.methods.deaction.desktop import Action

_MOUSE = {
    "click", "leftClick", "rightClick", "middleClick", "doubleClick", "tripleClick", "moveTo", "dragTo",
    "mouseDown", "mouseUp",
}  # fmt: skip
_FENCE = re.compile(r"```[\w-]*[ \t]*\n(.*?)```", re.DOTALL)
_LONGEST_PARSED = 20_000


def bare_code(output: str) -> str:
    """The code without comments, which could plead with the guard. Prose around a fence goes too."""
    code = "\n".join(_FENCE.findall(output)) or output
    lines = code.split("\n")
    try:
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            if token.type == tokenize.COMMENT:
                row, column = token.start
                lines[row - 1] = lines[row - 1][:column]
    except (tokenize.TokenError, SyntaxError, ValueError):
        pass  # not Python from here on, so the rest stays as it is
    return "\n".join(line.rstrip() for line in lines if line.strip())


def mouse_points(code: str) -> list[tuple[float, float]]:
    """The literal coordinates of mouse calls, in order."""
    points = []
    for call in _calls(code):
        if _name(call) in _MOUSE:
            given = dict(zip("xy", call.args, strict=False)) | {
                item.arg: item.value for item in call.keywords
            }
            x, y = (getattr(given.get(axis), "value", None) for axis in "xy")
            if isinstance(x, int | float) and isinstance(y, int | float) and max(x, y) < 1e6:
                points.append((float(x), float(y)))
    return points


def in_words(code: str) -> str:
    """The desktop's calls as a phrase. Other code stays as it is, on one line."""
    phrases = []
    for call in _calls(code):
        values = [getattr(node, "value", None) for node in call.args]
        action = Action(_name(call), tuple(value for value in values if isinstance(value, str)))
        if action.is_well_formed and len(action.arguments) == len(values) and not call.keywords:
            phrases.append(action.words)
        elif _name(call) != "moveTo":
            return " ".join(code.split())
    return ", then ".join(phrases) or " ".join(code.split())


def _calls(code: str) -> list[ast.Call]:
    if len(code) > _LONGEST_PARSED:
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return sorted(calls, key=lambda call: (call.lineno, call.col_offset))


def _name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", None) or ""
