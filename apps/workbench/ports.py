"""Finds a port for a web front end, with a clear message when the chosen one is taken."""

import errno
import os
import socket

from backend.errors import InputError

LOOPBACK = "127.0.0.1"


def free_port(host: str, chosen: int | None, usual: int) -> int:
    """`chosen` if it is free. Without one, the first free port from `usual` on."""
    if chosen is not None and not 0 < chosen < 65536:
        raise InputError(f"The port is {chosen}. Give --port a number from 1 up to 65535.")
    for port in [chosen] if chosen else range(usual, usual + 100):
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            if os.name == "posix":
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host.strip("[]"), port))
            except OSError as error:
                if isinstance(error, socket.gaierror) or error.errno == errno.EADDRNOTAVAIL:
                    raise InputError(
                        f"{host} is no address of this machine. Give --host 0.0.0.0 to listen on all of them."
                    ) from None
                continue
            return port
    raise InputError(f"Port {chosen or usual} is in use or not allowed. Choose another with --port.")
