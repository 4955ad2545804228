"""The set-up script's decisions, with stand-ins for the system's commands."""

import os
import shutil
import subprocess

import pytest

from apps.workbench.locations import ROOT


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "a checkout"
    shutil.copytree(ROOT / "scripts", root / "scripts")
    (root / "requirements.txt").write_text("numpy\n")
    fake(root / ".venv" / "bin" / "python", "true")
    return root


def fake(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def bash(checkout, script):
    return subprocess.run(
        ["bash", "-euo", "pipefail", "-c", f"source scripts/setup.sh; {script}"],
        cwd=checkout,
        env={**os.environ, "PATH": f"{checkout / 'bin'}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )


def test_a_step_runs_again_only_after_a_failure_or_a_change(checkout):
    def start(body):
        return bash(checkout, f"step() {{ {body}; }}; once step requirements.txt")

    assert start("false; echo ran").returncode != 0
    assert [start("echo ran").stdout for _ in range(2)] == ["ran\n", ""]
    (checkout / "requirements.txt").write_text("scipy\n")
    assert start("echo ran").stdout == "ran\n"


def test_without_the_rights_it_prints_the_one_command(checkout):
    for name, body in {"id": "echo 1000", "sudo": "exit 1", "apt-get": "touch called"}.items():
        fake(checkout / "bin" / name, body)
    result = bash(checkout, "apt_install Open3D libusb-1.0-0 libgl1")
    assert "Run: sudo apt-get update && sudo apt-get install -y libusb-1.0-0 libgl1" in result.stderr
    assert (result.stdout, (checkout / "called").exists()) == ("", False)


def test_as_root_it_installs(checkout):
    for name, body in {"id": "echo 0", "apt-get": 'echo "$@" >> called'}.items():
        fake(checkout / "bin" / name, body)
    assert bash(checkout, "apt_install Open3D libgl1").returncode == 0
    assert (checkout / "called").read_text() == "update\ninstall -y --no-install-recommends libgl1\n"


@pytest.mark.parametrize(("missing", "installs"), [("osmesa", True), ("open3d", True), ("nothing", False)])
def test_system_libraries_are_installed_if_any_one_is_missing(checkout, missing, installs):
    shutil.copy(ROOT / "packages.txt", checkout)
    fake(checkout / ".venv" / "bin" / "python", f'case "$2" in *{missing}) exit 1;; esac')
    for name, body in {"id": "echo 0", "uname": "echo Linux", "apt-get": 'echo "$@" >> called'}.items():
        fake(checkout / "bin" / name, body)
    (called := checkout / "called").touch()
    assert bash(checkout, "install_system_libraries").returncode == 0
    assert ("libosmesa6" in called.read_text()) == installs
