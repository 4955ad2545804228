"""How arrays, numbers and users' text travel to a browser or a file."""

import base64
import html
import math
from collections.abc import Iterator, Mapping
from typing import Any


def to_json_value(value: Any) -> Any:
    """Turn arrays, tensors and tuples into lists, and numbers that are not finite into None."""
    if type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value)):
        return value  # most calls end here
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(f"a {type(value).__name__} cannot be stored as JSON")


def flatten(metrics: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield nested metrics as ("arms.fedavg.accuracy", value) pairs. A list is one value."""
    for key, value in metrics.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def pack(array: Any, dtype: str = "f4") -> dict[str, Any]:
    """Encode an array for a widget, whose `host.unpack` gives back a flat typed array.

    `dtype` is one of f4, f8, i1, i2, i4, u1, u2 and u4.
    """
    import numpy as np

    values = np.ascontiguousarray(array, dtype=f"<{dtype}")
    return {"dtype": dtype, "shape": list(values.shape), "bdata": base64.b64encode(values.tobytes()).decode()}


def plain(text: object) -> str:
    """Make a user's text safe as a Plotly label, which would read tags and %{fields} in it."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def readable(value: Any) -> str:
    """A metric, setting or cell as a person would want to read it."""
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}" if abs(value) >= 10_000 else str(value)
    if isinstance(value, float):
        return f"{value:,.0f}" if 10_000 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, list):
        return "[" + ", ".join(map(readable, value)) + "]"
    return str(value)
