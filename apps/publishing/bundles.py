"""A site or a Space as files in memory, and the manifest by which a later one replaces it."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path, PurePosixPath

from apps.workbench.storage import sha256_of, write_atomically
from backend.errors import InputError

Bundle = dict[str, bytes]  # by relative path, with forward slashes

MANIFEST = "livepaper-files.json"
FORMAT_VERSION = 1


def extent(files: Bundle) -> str:
    return f"{len(files) + 1} files ({sum(map(len, files.values())) / 1e6:.1f} MB)"  # with the manifest


def manifest_of(files: Bundle) -> bytes:
    hashes = {name: _sha256(files[name]) for name in sorted(files)}
    return json.dumps({"format_version": FORMAT_VERSION, "files": hashes}, indent=1).encode()


def read_manifest(data: bytes, place: object) -> dict[str, str]:
    """The SHA-256 of each file that was written before, by its path."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        record = json.loads(data)
        if record["format_version"] == FORMAT_VERSION and all(map(_stays_inside, record["files"].keys())):
            return record["files"]
    raise InputError(
        f"{MANIFEST} in {place} is damaged, or comes from a later Livepaper. Publish to a new place."
    )


def in_the_way(names: list[str], place: object, remedy: str) -> InputError:
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return InputError(
        f"{place} holds {names[0]}{more}, which Livepaper did not write and would replace. {remedy}"
    )


def write(files: Bundle, folder: Path) -> None:
    """Replace an earlier bundle. A file that is not exactly as a bundle wrote it is never touched."""
    try:
        _write(files, folder.resolve())
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None


def _write(files: Bundle, folder: Path) -> None:
    manifest = folder / MANIFEST
    before = read_manifest(manifest.read_bytes(), folder) if manifest.exists() else {}
    found = {name: _state(folder / name) for name in {*files, *before}}
    foreign = [name for name in files if found[name] not in (None, before.get(name), _sha256(files[name]))]
    if foreign:
        raise in_the_way(sorted(foreign), folder, "Move that away, or choose an empty folder.")
    for name in before.keys() - files.keys():
        if found[name] == before[name]:
            (folder / name).unlink(missing_ok=True)
            with suppress(OSError):  # not empty
                for parent in PurePosixPath(name).parents[:-1]:
                    (folder / parent).rmdir()
    for name, data in files.items():
        if found[name] != _sha256(data):
            write_atomically(folder / name, data)
    write_atomically(manifest, manifest_of(files))


def _state(path: Path) -> str | None:
    """A plain file's hash, None for nothing, and no hash for a folder or a path through a link."""
    if path.resolve() != path or path.is_dir():
        return "not a plain file"
    return sha256_of(path) if path.exists() else None


def _stays_inside(name: str) -> bool:
    return not {"", ".", ".."} & set(name.split("/")) and not {"\\", ":", "\0"} & set(name)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
