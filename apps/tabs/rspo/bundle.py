"""`adapters.zip`: one folder in peft's format for each arm."""

import io
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from apps.tabs.rspo.settings import ADAPTERS, ARMS
from backend.data.folders import as_folder
from backend.errors import InputError
from backend.installation import WEIGHTS
from backend.models.language import LocalModel
from backend.training.preferences import Policy

SHIPPED_FOLDER = WEIGHTS / "rspo"


def bundle(policies: Mapping[str, Policy]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for arm, policy in policies.items():
            with zipfile.ZipFile(io.BytesIO(policy.to_zip())) as adapter:
                for name in adapter.namelist():
                    archive.writestr(zipfile.ZipInfo(f"{arm}/{name}"), adapter.read(name))
    return buffer.getvalue()


def open_bundle(base: LocalModel, data: bytes) -> dict[str, Policy]:
    """No data stands for the shipped adapters."""
    if not data:
        return _open_folder(base, SHIPPED_FOLDER)
    with tempfile.TemporaryDirectory(prefix="livepaper-") as temporary:
        (path := Path(temporary) / ADAPTERS).write_bytes(data)
        with as_folder(path, (".json", ".safetensors")) as folder:
            return _open_folder(base, folder)


def _open_folder(base: LocalModel, folder: Path) -> dict[str, Policy]:
    # A zip of one arm opens as that arm's own folder.
    found = {
        path.name: path for path in (folder, *folder.iterdir()) if (path / "adapter_config.json").is_file()
    }
    if not (policies := {arm: Policy.open(base, found[arm]) for arm in ARMS.labels if arm in found}):
        raise InputError(f"{ADAPTERS} holds no adapter of this tab. Train again, or use the shipped ones.")
    return policies
