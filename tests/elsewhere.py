"""Livepaper away from its checkout: on a file server, in a Space's conditions, and installed."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from apps.workbench.locations import ROOT
from benchmarks.browser import serving

SPACE_VARIABLES = {
    "SYSTEM": "spaces",
    "SPACE_ID": "teacher/lecture",
    "SPACE_AUTHOR_NAME": "teacher",
    "SPACE_REPO_NAME": "lecture",
    "SPACE_TITLE": "Livepaper",
    "CPU_CORES": "2",
    "GRADIO_SERVER_NAME": "0.0.0.0",
    "GRADIO_NUM_PORTS": "1",
    "GRADIO_THEME": "huggingface",
    "GRADIO_SSR_MODE": "true",
}
FRAMING_SITE = "http://localhost:"
SANDBOX = "allow-downloads allow-forms allow-modals allow-popups allow-same-origin allow-scripts"


@contextmanager
def on_loopback(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def file_server(folder):
    return on_loopback(partial(_QuietFiles, directory=folder))


@contextmanager
def framing(page, url, folder):
    """Show `url` as the hub does: in a frame on another site, since localhost is not 127.0.0.1."""
    frame = f'<iframe src="{url}" sandbox="{SANDBOX}" width=1400 height=860></iframe>'
    (folder / "index.html").write_text(frame)
    with file_server(folder) as origin:
        page.goto(FRAMING_SITE + origin.rpartition(":")[2])
        yield page.frame_locator("iframe")


def unprivileged():
    """Words to put before a command, so that root runs it as user 1000."""
    return ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"] if os.geteuid() == 0 else []


def python_for_anyone():
    """This version of Python, in a place where a user who is not root can run it."""
    if sys.platform != "linux":
        pytest.skip("a Space runs on Linux")
    for python in (sys.executable, "/usr/bin/python{}.{}".format(*sys.version_info)):
        if subprocess.run([*unprivileged(), "env", python, "-c", ""], capture_output=True).returncode == 0:
            return python
    pytest.skip("user 1000 can run no Python of this version")


@contextmanager
def open_folder():
    """pytest's own temporary folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="livepaper-test-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@contextmanager
def running_space(space, python, home, own_network=False, **variables):
    """Start a staged folder as the hub would, with none of this process's variables.

    In a network of its own, the Space keeps its address and port. Elsewhere it gets a free one on loopback.
    """
    home.mkdir(exist_ok=True)
    home.chmod(0o777)
    program, *words = ["python", "app.py"]
    if (space / "Dockerfile").exists():
        program, *words = json.loads(re.search(r"^CMD (.*)", (space / "Dockerfile").read_text(), re.M)[1])
    assert program == "python"
    variables |= SPACE_VARIABLES | {"HOME": home, "USER": "user", "PATH": os.defpath, "OMP_NUM_THREADS": 1}
    if not own_network:
        words += ["--host", "127.0.0.1"]  # the last --host and --port count
        if importlib.util.find_spec("spaces"):
            del variables["SYSTEM"]  # or Gradio would start that package's reload server, on every address
    clean = ["env", "-i", "-C", space, *(f"{name}={value}" for name, value in variables.items())]
    command = [*unprivileged(), *clean, python, *words]
    with serving(command, home.with_suffix(".log"), usual_port=7860 if own_network else None) as server:
        assert Path(f"/proc/{server.pid}").stat().st_uid != 0
        yield server


def project_files():
    """The paths that a clone would have."""
    if (ROOT / ".git").exists():
        return subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]
    paths = [
        *ROOT.glob("*"),
        *(path for name in ("apps", "assets", "backend") for path in (ROOT / name).rglob("*")),
    ]
    return [
        str(path.relative_to(ROOT)) for path in paths if path.is_file() and "__pycache__" not in path.parts
    ]


def package_files():
    return {name for name in project_files() if name.startswith(("apps/", "assets/", "backend/"))}


def copy_project(target):
    for name in project_files():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, target / name)
    return target


def listing(*folders):
    """Every path below the folders, with what a write would change."""
    paths = (path for folder in folders for path in (folder, *folder.rglob("*")))
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in paths}


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
