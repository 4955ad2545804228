"""Reads sound from audio files (libsndfile) and from videos (PyAV), with the channels in the file's order."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from backend.data.containers import check_length, opened, whole_seconds
from backend.data.files import MEDIA, check_file, counted, library_errors, read_start, truncated
from backend.errors import InputError
from backend.limits import AUDIO_SAMPLES

LOWEST_RATE, HIGHEST_RATE = 8_000, 192_000
_KIND = "audio"
_BLOCK = 1 << 16
_CONTAINER = re.compile(rb".{4}(ftyp|moov|mdat|wide|free)|\x1a\x45\xdf\xa3|RIFF.{4}AVI ", re.DOTALL)
_SHORT_CHUNK = re.compile(r"^\s*(?:data|SSND|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNKNOWN_SIZES = (0x7FFFFFFF, 0xFFFFFFFF, 0x7FFFF000)  # what programs that write to a pipe declare
_LARGEST_SAMPLE = 1e10  # above any integer scale, and safe to square
_LARGEST_OGG_PAGE = 65_307


@dataclass(frozen=True)
class Sound:
    samples: np.ndarray  # float32 (kept channels, samples); full scale is 1
    rate: int
    channels: int  # in the file
    name: str
    notes: tuple[str, ...] = ()


def read_audio(path: Path | str, most_channels: int = 4) -> Sound:
    """The first `most_channels` channels. The content chooses the format, whatever the suffix."""
    path = Path(path)
    check_file(path, expected=[MEDIA])
    start = read_start(path, 64)
    # libsndfile does not read the ambisonic channel mappings of Opus.
    by_ffmpeg = _CONTAINER.match(start) or b"OpusHead" in start
    if start.startswith(b"OggS"):
        _check_ogg_end(path)
    sound = (_from_container if by_ffmpeg else _from_audio_file)(path, most_channels)
    if not sound.samples.size:
        raise InputError(f"{sound.name} holds no samples. Export it again.")
    if broken := int(np.count_nonzero(~(np.abs(sound.samples) < _LARGEST_SAMPLE))):
        raise InputError(
            f"{sound.name} has {counted(broken, 'sample')} that are NaN, infinite or huge. Export it again."
        )
    return sound


def audio_bytes(samples: np.ndarray, rate: int, format: str, subtype: str) -> bytes:
    """Samples (channels, n) as a file, such as "WAV" with "FLOAT" or "FLAC" with "PCM_16"."""
    buffer = io.BytesIO()
    soundfile.write(buffer, samples.T, rate, subtype, format=format)
    data = buffer.getvalue()
    peak = data.find(b"PEAK", 0, 128) if format == "WAV" else -1
    # A float WAV's PEAK chunk holds the time of writing. Without it, equal samples give equal bytes.
    return data if peak < 0 else b"".join([data[: peak + 12], bytes(4), memoryview(data)[peak + 16 :]])


def _check_size(name: str, rate: int, frames: float, channels: int) -> None:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise InputError(
            f"{name} has a sample rate of {rate:,} Hz. Resample it to between {LOWEST_RATE:,} and "
            f"{HIGHEST_RATE:,} Hz."
        )
    check_length(name, frames / rate)
    AUDIO_SAMPLES.check(frames * channels, name, "Cut it shorter, resample it to 48 kHz")


def _from_audio_file(path: Path, most_channels: int) -> Sound:
    with library_errors(path.name, _KIND), path.open("rb") as raw, _sound_file(raw) as file:
        for declared, held in ((int(a), int(b)) for a, b in _SHORT_CHUNK.findall(file.extra_info)):
            if held < declared and declared not in _UNKNOWN_SIZES:
                raise truncated(path.name, f"it declares {declared:,} bytes of sound and holds {held:,}")
        kept = min(file.channels, most_channels)
        _check_size(path.name, file.samplerate, file.frames, kept)
        samples, filled = np.empty((kept, file.frames), np.float32), 0
        while len(block := file.read(_BLOCK, "float32", always_2d=True)):
            samples[:, filled : filled + len(block)] = block[:, :kept].T
            filled += len(block)
        if filled < file.frames and file.format != "MP3":  # whose length is an estimate
            raise truncated(path.name, f"it declares {file.frames:,} samples and holds {filled:,}")
        return Sound(samples[:, :filled], file.samplerate, file.channels, path.name)


def _sound_file(raw: io.BufferedReader) -> soundfile.SoundFile:
    try:
        return soundfile.SoundFile(raw.fileno(), closefd=False)
    except soundfile.LibsndfileError as error:
        raise ValueError(error.error_string) from None  # without the file's number


def _check_ogg_end(path: Path) -> None:
    """An Ogg file declares no length. A whole one ends with a whole page that is marked as the last."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2 * _LARGEST_OGG_PAGE, 0))
        tail = file.read()
    for page in re.finditer(rb"OggS\x00[\x04-\x07].{20}(.)", tail, re.DOTALL):
        table_end = page.end() + page[1][0]
        if table_end + sum(tail[page.end() : table_end]) <= len(tail):
            return
    raise truncated(path.name, "its last page is missing")


def _from_container(path: Path, most_channels: int) -> Sound:
    with opened(path, _KIND) as container:
        tracks = [track for track in container.streams.audio if track.codec_context]
        if not tracks:
            raise InputError(
                f"{path.name} has no audio track, or is truncated before it. Choose a file with sound."
            )
        # A 360° camera writes a stereo track first and the ambisonic one after it.
        track = max(tracks, key=lambda track: track.channels)
        channels, rate = track.channels, track.rate
        kept = min(channels, most_channels)
        _check_size(path.name, rate, whole_seconds(path, _KIND, track.index) * rate, kept)
        pieces, frames = [np.empty((kept, 0), np.float32)], 0
        for frame in container.decode(track):
            if (frame.layout.nb_channels, frame.sample_rate) != (channels, rate):
                raise InputError(f"{path.name} changes its channels or rate midway. Export it again.")
            _check_size(path.name, rate, frames := frames + frame.samples, kept)
            pieces.append(_as_float(frame.to_ndarray(), channels, frame.format.is_planar)[:kept])
        number = f"audio track {tracks.index(track) + 1} of {len(tracks)}"
        notes = (f"{path.name}: {number} is used, since it has the most channels.",) * (len(tracks) > 1)
    return Sound(np.concatenate(pieces, axis=1), rate, channels, path.name, notes)


def _as_float(values: np.ndarray, channels: int, planar: bool) -> np.ndarray:
    """Not by FFmpeg's resampler, which may take the channels for loudspeakers and mix them."""
    values = values if planar else values.reshape(-1, channels).T
    if values.dtype.kind == "f":
        return values.astype(np.float32)
    half = 2.0 ** (8 * values.itemsize - 1)
    return (values / half - (values.dtype.kind == "u")).astype(np.float32)
