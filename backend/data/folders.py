"""A folder of input files, given as a path or as a zip."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from backend.data.files import ZIP, check_file, library_errors, quote
from backend.errors import InputError
from backend.limits import FOLDER_FILES, UNPACKED_MEGABYTES


def files_in(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """The files with these suffixes in a folder and below it, sorted, without hidden ones."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    found = [
        path
        for path in folder.rglob("*")
        if _wanted(path.relative_to(folder).parts, suffixes) and not path.is_dir()
    ]
    FOLDER_FILES.check(len(found), folder.name or str(folder), "Split it")
    return sorted(found)


@contextmanager
def as_folder(path: Path, suffixes: Sequence[str]) -> Iterator[Path]:
    """A folder as it is, or a zip's files with these suffixes in a temporary folder.

    A zip that holds nothing but one folder, as zipping a folder makes it, stands for that folder.
    """
    if path.is_dir():
        yield path
        return
    check_file(path, expected=[ZIP])
    with tempfile.TemporaryDirectory(prefix="livepaper-") as temporary:
        with library_errors(path.name, "a zip"), zipfile.ZipFile(path) as archive:
            _unpack(archive, path.name, Path(temporary), suffixes)
        inside = list(Path(temporary).iterdir())
        yield inside[0] if len(inside) == 1 and inside[0].is_dir() else Path(temporary)


def _wanted(parts: Sequence[str], suffixes: Sequence[str]) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in parts)
    return bool(parts) and not hidden and parts[-1].lower().endswith(tuple(suffixes))


def _unpack(archive: zipfile.ZipFile, name: str, folder: Path, suffixes: Sequence[str]) -> None:
    members = {}
    for member in archive.infolist():
        parts = PurePosixPath(member.filename.replace("\\", "/").lstrip("/")).parts
        if ".." in parts or any(":" in part for part in parts[:1]):
            raise InputError(
                f"{name} names {quote(member.filename)}, which lies outside it. Zip the folder again."
            )
        if _wanted(parts, suffixes) and not member.is_dir():
            members[parts] = member
    if any(member.flag_bits & 1 for member in members.values()):
        raise InputError(f"{name} is protected by a password. Zip the folder again without one.")
    FOLDER_FILES.check(len(members), name, "Split it")
    UNPACKED_MEGABYTES.check(sum(member.file_size for member in members.values()) / 1e6, name, "Split it")
    for parts, member in members.items():
        target = folder.joinpath(*parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)
