"""Reads equirectangular pictures and videos, and writes video for the browser."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from PIL import Image, UnidentifiedImageError

from backend.data.containers import opened, whole_seconds
from backend.data.files import JPEG, MEDIA, PNG, check_file, library_errors
from backend.data.pictures import open_picture, upright
from backend.errors import InputError
from backend.limits import PIXELS

_KIND = "a picture or a video"
_SHAPE_TOLERANCE = 0.02
_STAMP_TOLERANCE = 1e-3  # WebM rounds its times to milliseconds


@dataclass(frozen=True)
class Panorama:
    """A 360° picture or video. The middle column is the front, and a quarter of the way in is the left."""

    path: Path
    width: int
    height: int
    seconds: float | None  # None for a picture
    notes: tuple[str, ...] = ()
    stream: int = 0

    @property
    def name(self) -> str:
        return self.path.name

    def frames(self, times: Iterable[float], width: int) -> Iterator[np.ndarray]:
        """What shows at each of the increasing `times`, as uint8 (width // 2, width, 3).

        Decodes one frame past the time last asked for, and no more. Past the end, the last frame repeats.
        """
        if self.seconds is None:
            picture = _picture_pixels(self.path, width)
            yield from (picture for _ in times)
            return
        decoded = self._decoded()
        _, shown = next(decoded)
        coming, pixels = next(decoded, None), None
        for time in times:
            while coming and coming[0] <= time + _STAMP_TOLERANCE:
                shown, coming, pixels = coming[1], next(decoded, None), None
            if pixels is None:
                pixels = shown.to_ndarray(
                    width=width, height=width // 2, format="rgb24", interpolation="AREA"
                )
            yield pixels

    def _decoded(self) -> Iterator[tuple[float, Any]]:
        """Each frame, with its time since the first."""
        first = None
        with opened(self.path, _KIND) as container:
            stream: Any = container.streams[self.stream]
            stream.thread_type = "AUTO"
            for index, frame in enumerate(container.decode(stream)):
                time = index / float(stream.guessed_rate or 25) if frame.pts is None else frame.time
                first = time if first is None else first
                yield time - first, frame
        if first is None:
            raise _no_frames(self.name)


def read_panorama(path: Path | str) -> Panorama:
    """Check the file and read its size. The content chooses the format, whatever the suffix."""
    path = Path(path)
    check_file(path, expected=[PNG, JPEG, MEDIA])
    panorama = _as_picture(path) or _as_video(path)
    next(panorama.frames([0.0], 16))  # a file that cannot be decoded fails here, not midway through a run
    return panorama


def has_video(path: Path) -> bool:
    """Whether a file that holds sound holds moving pictures too."""
    try:
        with opened(path, _KIND) as container:
            return _video_stream(container) is not None
    except InputError:
        return False


class VideoWriter:
    """WebM (VP8) with a key frame each second, for seeking. `data` is whole after the `with` block."""

    def __init__(self, fps: float) -> None:
        self._buffer, self._rate, self._count = io.BytesIO(), Fraction(fps).limit_denominator(1001), 0
        self._container = av.open(self._buffer, "w", format="webm")
        options = {"deadline": "realtime", "cpu-used": "-8", "crf": "10", "qmax": "40", "lag-in-frames": "0"}
        self._stream: Any = self._container.add_stream("libvpx", self._rate, options)

    def add(self, pixels: np.ndarray) -> None:
        """The next frame, as uint8 (height, width, 3)."""
        stream = self._stream
        if self._count == 0:
            stream.height, stream.width = pixels.shape[:2]
            stream.gop_size = max(round(self._rate), 1)
            # Below a kilobit a second the encoder drops every frame.
            stream.bit_rate = max(20_000, round(0.25 * stream.width * stream.height * self._rate))
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
        frame.pts, frame.time_base = self._count, 1 / self._rate
        self._container.mux(stream.encode(frame))
        self._count += 1

    @property
    def data(self) -> bytes:
        return self._buffer.getvalue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self._count:
                self._container.mux(self._stream.encode())


def encode_video(frames: Iterable[np.ndarray], fps: float) -> bytes:
    """Frames of uint8 (height, width, 3) as WebM."""
    with VideoWriter(fps) as writer:
        for pixels in frames:
            writer.add(pixels)
    return writer.data


def jpeg_bytes(pixels: np.ndarray, quality: int = 85) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def _as_picture(path: Path) -> Panorama | None:
    with library_errors(path.name, _KIND):
        try:
            image = open_picture(path)
        except UnidentifiedImageError:
            return None
        with image:
            width, height = image.size
            PIXELS.check(width * height, path.name, "Scale it down")
            if image.getexif().get(0x0112, 1) > 4:  # the orientation tag says that it lies on its side
                width, height = height, width
    return Panorama(path, width, height, None, _check_shape(path.name, width, height))


def _picture_pixels(path: Path, width: int) -> np.ndarray:
    with library_errors(path.name, _KIND), open_picture(path) as image:
        return np.array(
            upright(image, 2 * width).convert("RGB").resize((width, width // 2), Image.Resampling.BOX)
        )


def _video_stream(container: Any) -> Any:
    cover = av.stream.Disposition.attached_pic
    moving = (item for item in container.streams.video if item.codec_context and not item.disposition & cover)
    return next(moving, None)


def _as_video(path: Path) -> Panorama:
    with opened(path, _KIND) as container:
        if (stream := _video_stream(container)) is None or not stream.width:
            raise _no_frames(path.name)
        PIXELS.check(stream.width * stream.height, f"A frame of {path.name}", "Scale it down")
        width, height = round(stream.width * (stream.sample_aspect_ratio or 1)), stream.height
        index = stream.index
    notes = _check_shape(path.name, width, height)
    return Panorama(path, width, height, whole_seconds(path, _KIND, index), notes, index)


def _check_shape(name: str, width: int, height: int) -> tuple[str, ...]:
    if abs(width - 2 * height) > _SHAPE_TOLERANCE * width:
        stereo = " If it is stereoscopic, crop it to one eye." if height in (width, width // 4) else ""
        raise InputError(
            f"{name} is {width}×{height}, which is not 2:1. Export it as an equirectangular 360° panorama, "
            f"twice as wide as high.{stereo}"
        )
    return (f"{name} is {width}×{height}, and is stretched to 2:1.",) * (width != 2 * height)


def _no_frames(name: str) -> InputError:
    return InputError(f"{name} has no video frames. Choose a 360° video or picture.")
