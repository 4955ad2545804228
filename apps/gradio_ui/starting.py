"""Spares the server's start two chores that would take over a third of its time."""

import gc
import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


@contextmanager
def lasting_objects() -> Iterator[None]:
    """What this block makes lives as long as the server, so the garbage collector need never walk it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["create_or_modify_pyi"] = lambda *_: None


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "gradio.component_meta" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


def import_gradio() -> None:
    """Gradio rewrites its own type stubs as it is imported, and has no switch for that."""
    sys.meta_path.insert(0, finder := _Finder())
    try:
        with lasting_objects():
            importlib.import_module("gradio")
    finally:
        sys.meta_path.remove(finder)
