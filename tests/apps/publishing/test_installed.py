"""A wheel, installed outside the checkout. It borrows this environment's libraries."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile

from apps.publishing import space
from apps.publishing.bundles import MANIFEST
from apps.workbench.registry import Registry
from tests.elsewhere import copy_project, files_in, listing, package_files


def test_a_wheel_works_outside_the_checkout_and_is_never_written_to(tmp_path):
    source, prefix = copy_project(tmp_path / "source"), tmp_path / "env"
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "NUMBA_CACHE_DIR")
    }
    environment |= {"PYTHONDONTWRITEBYTECODE": "1", "LIVEPAPER_CACHE": str(tmp_path / "cache")}

    def call(*words, status=0, cwd=tmp_path):
        done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    call(sys.executable, "-c", "from setuptools import build_meta; build_meta.build_wheel('..')", cwd=source)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert package_files() - set(archive.namelist()) == set(), "Add its kind to pyproject.toml"
    venv.create(prefix, symlinks=True)
    python, livepaper = prefix / "bin/python", prefix / "bin/livepaper"
    call(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        "--no-compile",
        wheel,
    )
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "apps/stray.json").write_text("{}")
    before = listing(prefix)

    assert all(
        claim["command"].startswith("livepaper run")
        for claim in json.loads(call(livepaper, "claims", "--json"))
    )
    assert json.loads(call(livepaper, "run", "fedeba", "regression", "--json"))["metrics"]["arms"]
    assert "in a checkout" in call(livepaper, "refresh", "fedeba", status=2)
    call(python, "-c", "import backend.methods.mmd_reg.kernel")
    assert list((tmp_path / "cache/numba").iterdir())
    call(livepaper, "deploy", "teacher/lecture", "--dry-run", "--out", "space")
    staged = files_in(tmp_path / "space")
    assert staged.pop(MANIFEST) and staged == space.bundle(Registry(), "gradio")
    assert listing(prefix) == before
