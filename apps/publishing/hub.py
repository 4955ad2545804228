"""Uploads a bundle as a Space, in one commit and without git."""

import io
import os
import re
import tempfile
import zipfile
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id

from apps.publishing import bundles, cards
from apps.publishing.bundles import MANIFEST, Bundle
from apps.workbench.jobs import RunError
from backend.errors import InputError
from backend.models.pretrained import first_line

_LOG_IN = "Make a token with write access at https://huggingface.co/settings/tokens, and set HF_TOKEN to it."
_HUB_TOKEN = re.compile(rb"hf_[A-Za-z0-9]{34}")
_NEW_SPACE = {".gitattributes", "README.md", "index.html", "style.css"}  # what the hub starts one with
_SHORTEST_KEY = 12  # a shorter one, such as a local server's "none", would match ordinary text


def check_name(space: str) -> None:
    try:
        validate_repo_id(space)
        valid = space.count("/") == 1 and space.isascii()
    except HFValidationError:
        valid = False
    if not valid:
        raise InputError(
            f"{space!r} is not a Space's name. Give OWNER/NAME, where OWNER is your account or organisation "
            "and NAME has up to 96 letters, digits and single dashes, dots or underscores between them."
        )


def check_token() -> None:
    if not get_token():
        raise InputError(f"There is no Hugging Face token. {_LOG_IN} --dry-run needs none.")


def check_for_secrets(files: Bundle) -> None:
    """Refuse any hub token, and the keys that this shell holds, pasted into a file."""
    held = (os.environ.get(name, "").strip() for name in ("HF_TOKEN", "LIVEPAPER_API_KEY", "OPENAI_API_KEY"))
    keys = [key.encode() for key in held if len(key) >= _SHORTEST_KEY]
    for name, data in files.items():
        if name.endswith(".zip"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                data = b"\n".join(map(archive.read, archive.namelist()))
        if _HUB_TOKEN.search(data) or any(key in data for key in keys):
            raise InputError(
                f"{name} holds a token or a key, and anyone can read what is published. "
                "Take it out. A Space takes keys as secrets, in its settings."
            )


def upload(files: Bundle, space: str, zerogpu: bool) -> str:
    """Create the Space if need be, and replace what an earlier upload put there. Returns its address."""
    api, sdk = HfApi(), cards.read(files["README.md"])["sdk"]
    try:
        api.create_repo(
            space,
            repo_type="space",
            space_sdk=sdk,
            space_hardware=SpaceHardware.ZERO_A10G if zerogpu else None,
            exist_ok=True,
        )
        _check_kind(api, space, sdk)
        _commit(api, files, space)
        if zerogpu:  # a Space that was there already has kept its hardware
            _ask_for_zerogpu(api, space)
    except InputError:
        raise
    except HfHubHTTPError as error:
        raise _refusal(error, space) from None
    except Exception as error:  # the HTTP library's kinds vary with the hub's version
        raise RunError(f"The upload failed: {first_line(error)} Check the network, and try again.") from error
    return f"{api.endpoint}/spaces/{space}"


def _check_kind(api: HfApi, space: str, sdk: str) -> None:
    """Refuse a change that the Space's plan or hardware may not carry, since it would break what works."""
    now = api.space_info(space).sdk or sdk
    if now == sdk:
        return
    if now == "static" or api.get_space_runtime(space).requested_hardware == SpaceHardware.ZERO_A10G:
        kind = "static" if now == "static" else "on ZeroGPU"
        raise InputError(f"{space} is {kind}, and cannot become a {sdk} Space here. Choose a new name.")


def _commit(api: HfApi, files: Bundle, space: str) -> None:
    present = set(api.list_repo_files(space, repo_type="space"))
    before: dict[str, str] = {}
    if MANIFEST in present:
        with tempfile.TemporaryDirectory() as folder:
            manifest = api.hf_hub_download(space, MANIFEST, repo_type="space", cache_dir=folder)
            before = bundles.read_manifest(Path(manifest).read_bytes(), space)
    is_new = present <= _NEW_SPACE and len(api.list_repo_commits(space, repo_type="space")) <= 1
    starters = {"README.md", "index.html"} if is_new else set()
    if foreign := sorted((present & files.keys()) - before.keys() - starters):
        raise bundles.in_the_way(foreign, f"The Space {space}", "Delete that there, or choose a new name.")
    whole = files | {MANIFEST: bundles.manifest_of(files)}
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        *(CommitOperationDelete(name) for name in sorted((present & before.keys()) - files.keys())),
        *(CommitOperationAdd(name, data) for name, data in whole.items()),
    ]
    api.create_commit(space, operations, repo_type="space", commit_message="Deploy Livepaper")


def _ask_for_zerogpu(api: HfApi, space: str) -> None:
    if api.get_space_runtime(space).requested_hardware != SpaceHardware.ZERO_A10G:
        api.request_space_hardware(space, SpaceHardware.ZERO_A10G)


def _refusal(error: HfHubHTTPError, space: str) -> Exception:
    said = f" The hub says: {error.server_message.strip()[:300]}" if error.server_message else ""
    plans = (
        "A Gradio or Docker Space needs a paid plan. A free account may have two Gradio Spaces with "
        "--zerogpu, and any number with --ui static."
    )
    causes = {
        400: f"The hub refused the request for {space}.",
        401: f"The hub does not accept your token. {_LOG_IN}",
        402: f"Your plan may not create {space}. {plans}",
        403: f"Your token or your plan may not write to {space}. Check that the token has write access, and "
        f"that {space.split('/')[0]} is your account or organisation. {plans}",
        404: f"The hub does not know {space}. Check the owner's name.",
    }
    if cause := causes.get(error.response.status_code):
        return InputError(cause + said)
    return RunError(f"The hub answered {error.response.status_code}. Try again later.{said}")
