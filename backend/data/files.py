"""Checks that every reader makes before it parses, and the wording that readers share."""

import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from backend.errors import InputError
from backend.limits import FILE_MEGABYTES


@dataclass(frozen=True)
class Signature:
    """How a kind of file starts. `suffixes` are those under which Livepaper reads it."""

    pattern: bytes
    description: str
    suffixes: tuple[str, ...] = ()
    remedy: str = ""


PNG, JPEG, MEDIA, ZIP = "a PNG image", "a JPEG image", "a media file", "a zip archive"
_UNPACK = "Unpack it, and choose the file inside."
_SIGNATURES = (
    Signature(rb"(?i:ply)[ \t]*[\r\n]+(format|comment)", "a PLY file", (".ply",)),
    Signature(rb"(#[^\n]*\n)*(VERSION [^\n]*\n)?(FIELDS|COLUMNS) [^\n]*\nSIZE ", "a PCD file", (".pcd",)),
    Signature(rb"LASF.{20}\x01", "a LAS or LAZ file", (".las", ".laz")),
    Signature(rb"\x93NUMPY", "a NumPy array", (".npy",)),
    Signature(rb"C?N?OFF\s+\d+ +\d+ +\d+\s", "an OFF mesh", (".off",)),
    Signature(rb"solid[^\n]*\n\s*facet ", "an STL mesh", (".stl",)),
    Signature(rb"PAR1\x15", "a Parquet table", (".parquet", ".pq")),
    Signature(rb"PK\x03\x04.*(xl/|\[Content_Types\]|docProps/)", "an Office document", (".xlsx", ".xlsm")),
    Signature(rb"PK\x03\x04", ZIP, (".xlsx", ".xlsm"), _UNPACK),
    Signature(
        rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd", "a compressed archive", (), _UNPACK
    ),
    Signature(
        rb"\xd0\xcf\x11\xe0",
        "an old or password-protected Office document",
        remedy="Save it as XLSX with no password, or as CSV.",
    ),
    Signature(rb"\x89PNG", PNG),
    Signature(rb"\xff\xd8\xff", JPEG),
    Signature(rb"GIF8[79]a", "a GIF image"),
    Signature(rb"%PDF-", "a PDF document"),
    Signature(rb"RIFF.{4}(WAVE|WEBP|AVI )|OggS\x00", MEDIA),
    Signature(rb"\x80[\x02-\x05][\x95c\]}(]", "a Python pickle"),
    Signature(
        rb"\s*<(?i:!doctype html|html|\?xml)", "a web page or XML", remedy="Download the raw data file."
    ),
    Signature(rb"version https://git-lfs", "a Git LFS pointer", remedy="Fetch the data with `git lfs pull`."),
)


def check_file(path: Path, *, expected: Sequence[str] = ()) -> None:
    """Refuse a file that is missing, empty, too large, or not what its suffix says.

    `expected` names the kinds, such as `PNG`, that the caller reads under any suffix.
    """
    name = path.name or str(path)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file"
            raise InputError(f"{name} is {kind}. Choose a file.")
        start = read_start(path, 4096).removeprefix(b"\xef\xbb\xbf")
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be opened: {error.strerror}. Check the path.") from None
    if status.st_size == 0:
        raise empty(name)
    FILE_MEGABYTES.check(-(-status.st_size // 10**6), name, "Use a smaller file")

    kind_found = next((kind for kind in _SIGNATURES if re.match(kind.pattern, start, re.DOTALL)), None)
    if (
        kind_found
        and kind_found.description not in expected
        and path.suffix.lower() not in kind_found.suffixes
    ):
        remedy = kind_found.remedy or "Choose another file."
        if kind_found.suffixes and not kind_found.remedy:
            remedy = f"If it is the file you meant, rename it to end in {kind_found.suffixes[0]}."
        mismatch = f", not a {path.suffix} file" if path.suffix and kind_found.suffixes else ""
        raise InputError(f"{name} looks like {kind_found.description}{mismatch}. {remedy}")


def read_start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


@contextmanager
def library_errors(name: str, kind: str) -> Iterator[None]:
    """Report whatever a parsing library raises, a Rust panic included, as a damaged file."""
    try:
        yield
    except InputError:
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{name} cannot be read as {kind}: it is truncated, damaged or in another format "
            f"({quote(str(error) or type(error).__name__, 120)}). Export or download it again."
        ) from error


def empty(name: str) -> InputError:
    return InputError(f"{name} is empty. Export or download it again.")


def truncated(name: str, evidence: str) -> InputError:
    return InputError(f"{name} is truncated: {evidence}. Export or download it again.")


def damaged(name: str, kind: str, evidence: str) -> InputError:
    return InputError(f"{name} is not a valid {kind} file: {evidence}. Check its suffix, or export it again.")


def quote(text: str, length: int = 40) -> str:
    """A piece of the user's file, cut to fit in a message."""
    return repr(text if len(text) <= length else text[: length - 1] + "…")


def quote_all(texts: Sequence[str], most: int = 30) -> str:
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(quote(text) for text in texts[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
