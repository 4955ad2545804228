"""Compile loops once, and run them side by side.

numba's own `parallel=True` is not used: its fallback threading layer aborts the process when two callers
enter it at once. The loops here release the GIL and share no state, and an ordinary thread pool drives them.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from backend.cache import cache_folder
from backend.installation import IS_CHECKOUT
from backend.threads import thread_budget

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

# Reordered sums let a loop vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """`numba.njit`, cached in the first of `_cache_folders` that can be written, else not at all."""
    usual = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    for folder in _cache_folders(usual):
        numba.config.CACHE_DIR = folder  # type: ignore[attr-defined]
        try:
            with suppress(RuntimeError):  # no folder that it tried can be written
                return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
        finally:
            numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]
    return cast(Function, numba.njit(**_OPTIONS)(function))


def _cache_folders(usual: str) -> Iterator[str]:
    """Given no folder, or one that it cannot write, numba writes beside the source: only a checkout may."""
    if IS_CHECKOUT:
        yield usual
    for folder in filter(None, (usual, str(cache_folder() / "numba"))):
        with suppress(OSError):
            Path(folder).mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                yield folder


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map`, on this thread and the pool's. What no helper has begun runs here, so calls may nest."""
    helpers = thread_budget() - 1
    if helpers == 0 or len(items) < 2:
        return [function(item) for item in items]
    # Helpers work from the back and this thread from the front, until they meet.
    futures = [_pool(helpers, os.getpid()).submit(function, item) for item in reversed(items[1:])]
    results = [function(items[0])]
    for item, future in zip(items[1:], reversed(futures), strict=True):
        results.append(function(item) if future.cancel() else future.result())
    return results


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by the process too, since a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="mmd-reg")
