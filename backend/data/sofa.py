"""Reads a head's impulse responses from a SOFA file (AES69), which is HDF5."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from backend.data.files import check_file, damaged, library_errors, quote
from backend.errors import InputError
from backend.limits import AUDIO_SAMPLES

_KIND = "SOFA"
_REMEDY = "Choose a file of the convention SimpleFreeFieldHRIR."


@dataclass(frozen=True)
class Responses:
    impulses: np.ndarray  # (directions, 2, taps), the left ear first
    delays: np.ndarray  # (directions, 2) seconds, to be added to the impulses
    directions: np.ndarray  # (directions, 3) unit vectors: x front, y left, z up
    rate: float
    name: str
    notes: tuple[str, ...] = ()


def read_sofa(path: Path | str) -> Responses:
    path = Path(path)
    check_file(path)
    name = path.name
    with library_errors(name, "a SOFA file"), h5py.File(path, "r") as file:
        if "Data.IR" not in file:
            convention = _text(file.attrs.get("SOFAConventions", "none"))
            raise InputError(
                f"{name} holds no impulse responses: its convention is {quote(convention)}. {_REMEDY}"
            )
        impulses = _numbers(file, "Data.IR", name)
        if impulses.ndim != 3 or impulses.shape[1] != 2 or not impulses.size:
            raise InputError(
                f"{name} has responses of shape {impulses.shape}, not one for each of two ears. {_REMEDY}"
            )
        rate = float(_numbers(file, "Data.SamplingRate", name).flat[0])
        delays = _numbers(file, "Data.Delay", name) if "Data.Delay" in file else np.zeros(2)
        delays = np.broadcast_to(delays, impulses.shape[:2])
        offsets = np.broadcast_to(_source_offsets(file, name), (len(impulses), 3))
        ears = _positions(file, "ReceiverPosition", name, [[0, 1, 0], [0, -1, 0]])
    if not 8_000 <= rate <= 384_000:
        raise damaged(name, _KIND, f"its sample rate is {rate:g} Hz")
    if not impulses.any():
        raise InputError(f"The responses in {name} are silent. Choose another file.")
    distances = np.linalg.norm(offsets, axis=1)
    if not distances.all():
        raise damaged(name, _KIND, "a source lies at the centre of the head")
    notes = []
    kept = distances > 0.9 * distances.max() if len(np.unique(distances.round(1))) > 1 else distances > 0
    if kept.sum() < 12:  # the distances vary within one set
        kept = distances > 0
    if not kept.all():
        notes.append(f"{name} has several distances. The farthest, {distances.max():.2g} m, is used.")
    directions, impulses, delays = (offsets / distances[:, None])[kept], impulses[kept], delays[kept]
    if len(np.unique(directions.round(2), axis=0)) < 4:
        raise InputError(f"{name} has fewer than 4 directions. Choose a file measured all around the head.")
    # Some files state their ears' positions the wrong way round, so the sound decides and not those.
    energies = np.square(impulses, dtype=float).sum(-1)
    leaning = directions[:, 1] @ ((energies[:, 0] - energies[:, 1]) / (energies.sum(1) + 1e-30))
    if leaning < 0 or (leaning == 0 and ears[0, 1] < ears[-1, 1]):
        impulses, delays = impulses[:, ::-1], delays[:, ::-1]
        notes.append(f"In {name} the second ear hears the left louder, so it is taken as the left ear.")
    return Responses(impulses, delays / rate, directions, rate, name, tuple(notes))


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _numbers(file: h5py.File, key: str, name: str) -> np.ndarray:
    if key not in file:
        raise damaged(name, _KIND, f"it has no {key}")
    # HDF5 can point at other files on this machine. An upload may not.
    if (
        not isinstance(file.get(key, getlink=True), h5py.HardLink)
        or file[key].external
        or file[key].is_virtual
    ):
        raise damaged(name, _KIND, f"its {key} is stored in another file")
    AUDIO_SAMPLES.check(file[key].size, name, "Use a file with fewer or shorter responses")
    values = np.asarray(file[key], dtype=float)
    if not np.isfinite(values).all() or np.abs(values).max(initial=0) > 1e30:  # netCDF's mark for no value
        raise damaged(name, _KIND, f"its {key} has missing values")
    return values


def _positions(file: h5py.File, key: str, name: str, default: Any = None) -> np.ndarray:
    """Cartesian rows (n, 3), from either type of coordinates."""
    if key not in file and default is not None:
        return np.atleast_2d(np.array(default, dtype=float))
    values = np.atleast_2d(_numbers(file, key, name))
    values = values[..., 0] if values.ndim == 3 else values
    usual = "spherical" if key == "SourcePosition" else "cartesian"
    typed_by = file["ListenerView" if key == "ListenerUp" and "ListenerView" in file else key]
    if _text(typed_by.attrs.get("Type", usual)).lower() != "spherical":
        return values
    azimuth, elevation = np.radians(values[:, :2].T)
    flat = np.cos(elevation)
    return np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)], 1) * values[:, 2:]


def _source_offsets(file: h5py.File, name: str) -> np.ndarray:
    """Each source as the head sees it. Some sets turn the head and keep the loudspeaker still."""
    offsets = _positions(file, "SourcePosition", name) - _positions(file, "ListenerPosition", name, [0, 0, 0])
    front = _positions(file, "ListenerView", name, [1, 0, 0])
    left = np.cross(_positions(file, "ListenerUp", name, [0, 0, 1]), front)
    if not np.linalg.norm(left, axis=1).all():
        raise damaged(name, _KIND, "its listener faces no direction")
    axes = [
        axis / np.linalg.norm(axis, axis=1, keepdims=True) for axis in (front, left, np.cross(front, left))
    ]
    return np.stack(np.broadcast_arrays(*((offsets * axis).sum(1) for axis in axes)), axis=1)
