"""Loads Ray, and joins a cluster or starts one on this machine."""

import logging
import os
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from apps.sweeps import loopback
from apps.workbench.ports import LOOPBACK
from backend.errors import InputError, MissingDependencyError
from backend.installation import IS_CHECKOUT

_ANSWER_SECONDS = 10.0
_QUIET = {"logging_level": logging.ERROR}


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The `ray` module, connected to `address`: HOST:PORT, "auto" or "local"."""
    head = None if address in ("auto", "local") else _host_and_port(address)
    is_here = address == "local" or (head is not None and head[0] in loopback.HOSTS)
    with ExitStack() as stack:
        stack.enter_context(_environment(loopback.NO_REPORTS | (loopback.ONE_MACHINE if is_here else {})))
        stack.enter_context(redirect_stdout(sys.stderr))  # where Ray prints that a node has died
        ray = _import_ray()
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="livepaper-"))
        stack.callback(ray.shutdown)
        if address == "local":
            loopback.prepare_home(Path(home))
            with _environment({"HOME": home}):
                ray.init(
                    "local",
                    _node_ip_address=LOOPBACK,
                    include_dashboard=False,
                    resources=loopback.NO_TPUS,
                    **_QUIET,
                )
        else:
            _join(ray, address, head)
        yield ray


def _import_ray() -> Any:
    try:
        import ray
    except ImportError:
        command = ".venv/bin/pip install -e '.[ray]'" if IS_CHECKOUT else "pip install 'livepaper[ray]'"
        raise MissingDependencyError(
            f"--ray needs Ray, which is an optional extra. Install it with: {command}"
        ) from None
    return ray


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError(f"--ray is {address!r}. Give the head node's HOST:PORT, auto or local.")


def _join(ray: Any, address: str, head: tuple[str, int] | None) -> None:
    try:
        if head:
            socket.create_connection(head, _ANSWER_SECONDS).close()  # Ray itself would try for minutes
        ray.init(address, **_QUIET)
    except (OSError, RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split()).rstrip(".")[:400]
        raise InputError(
            f"Cannot join the Ray cluster at {address}: {cause}. "
            "Check that it is up, and start the sweep on one of its nodes."
        ) from None


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
