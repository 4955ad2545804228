"""A finished run, and the run file that holds it. `docs/run-files.md` gives the format."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from apps.workbench.report import Report
from apps.workbench.storage import write_atomically
from apps.workbench.views import Id, JsonObject, Record
from backend.errors import InputError
from backend.limits import FILE_MEGABYTES, RECORD_MEGABYTES

FORMAT_VERSION = 1
_DEFLATE_BELOW_BYTES = 4_000_000  # larger files are mostly raw floats, which deflate slowly and little


class Input(Record):
    """An upload or artifact that the run read. The run file names it and does not hold it."""

    name: str
    sha256: str


class Fingerprint(Record):
    """What a stored run depended on, so that a test can tell when it is stale."""

    weights: dict[str, str]
    miniature_metrics: JsonObject
    miniature_views: list[str]


class Run(Report):
    """A final report, with everything that says where it came from."""

    format_version: int = FORMAT_VERSION
    method: Id
    experiment: Id
    settings: JsonObject
    seed: int
    seconds: float
    versions: dict[str, str]
    inputs: dict[str, Input] = {}
    stored: Fingerprint | None = None

    def result(self) -> dict[str, Any]:
        """What `run --json`, `show --json` and the API routes give."""
        keys = ["method", "experiment", "settings", "metrics", "seconds", "notes"] + ["claims"] * bool(
            self.claims
        )
        record = self.model_dump(mode="json", include=set(keys))
        return {key: record[key] for key in keys}

    def save(self, path: Path | str) -> None:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            members = {f"files/{name}": data for name, data in self.files.items()}
            for name, data in {"run.json": self.model_dump_json().encode(), **members}.items():
                small = name == "run.json" or len(data) < _DEFLATE_BELOW_BYTES
                member = zipfile.ZipInfo(name)
                member.external_attr = 0o644 << 16
                archive.writestr(member, data, zipfile.ZIP_DEFLATED if small else zipfile.ZIP_STORED)
        try:
            write_atomically(Path(path), buffer.getvalue())
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def open_run(path: Path | str) -> Run:
    """Read a run file. Nothing in it is trusted, executed or written to disk."""
    path = Path(path)
    remedy = 'Use a zip from Livepaper\'s "Run file" button or from `run --out`.'
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            FILE_MEGABYTES.check(unpacked / 1e6, f"Unpacked, {path.name}", "Open a smaller run")
            size = archive.getinfo("run.json").file_size
            RECORD_MEGABYTES.check(size / 1e6, f"run.json in {path.name}", "Open a smaller run")
            record = json.loads(_read(archive, "run.json"))
            _check_version(record, path.name)
            names = [name for name in archive.namelist() if name.startswith("files/") and name[-1] != "/"]
            files = {name.removeprefix("files/"): _read(archive, name) for name in names}
        run = Run.model_validate({**record, "files": files})
        run.model_dump_json()  # fails on nesting or text that no front end could pass on
        return run
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))[:80]} is invalid ({first['msg']})"
    except KeyError:
        cause = "it holds no run.json"
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        cause = "it is not a zip, or it is cut short"
    except OSError as error:
        cause = (error.strerror or "it is damaged").lower()
    except (ValueError, RuntimeError):
        cause = "its run.json is unreadable"
    raise InputError(f"{path.name} cannot be opened as a run file: {cause}. {remedy}")


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read no more than the declared size, which the limit has been checked against."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError
    with archive.open(member) as file:
        return file.read(member.file_size)


def _check_version(record: Any, name: str) -> None:
    version = record.get("format_version") if isinstance(record, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("no format version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has run-file format {version}, and this Livepaper reads up to {FORMAT_VERSION}. "
            "Update Livepaper to open it."
        )
