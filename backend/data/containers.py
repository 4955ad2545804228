"""Opens video and audio containers (MP4, WebM, ...) with PyAV, and finds out whether they are whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from backend.data.files import library_errors, truncated
from backend.limits import MEDIA_SECONDS

# FFmpeg also reads playlists, which name other files and addresses. An upload may name none.
_SELF_CONTAINED = {"format_whitelist": "mov,matroska,avi,ogg,mpegts,aac", "protocol_whitelist": "none"}
_SLACK_SECONDS = 0.25  # encoders pad, and round the duration that they declare


@contextmanager
def opened(path: Path, kind: str) -> Iterator[InputContainer]:
    with (
        library_errors(path.name, kind),
        path.open("rb") as file,
        av.open(file, "r", container_options=_SELF_CONTAINED, metadata_errors="replace") as container,
    ):
        yield container


def check_length(name: str, seconds: float) -> None:
    if round(seconds) > MEDIA_SECONDS.value:
        MEDIA_SECONDS.check(seconds, name, "Cut it shorter")


def whole_seconds(path: Path, kind: str, index: int) -> float:
    """The length of stream `index` by its packets, none of which is decoded. Refuses a file cut short."""
    with opened(path, kind) as container:
        declared = (container.duration or 0) / av.time_base
        check_length(path.name, declared)
        spans: dict[int, tuple[float, float]] = {}
        packet: Any
        for packet in container.demux():
            if packet.is_corrupt:
                raise truncated(path.name, "its data stop in the middle of a frame")
            stamp = packet.dts if packet.pts is None else packet.pts
            if packet.size and stamp is not None:
                start = float(stamp * packet.time_base)
                end = start + float((packet.duration or 0) * packet.time_base)
                first, last = spans.get(packet.stream.index, (start, end))
                spans[packet.stream.index] = (min(first, start), max(last, end))
    found = max((last - min(first, 0) for first, last in spans.values()), default=0.0)
    if found < declared - _SLACK_SECONDS:
        raise truncated(path.name, f"it declares {declared:.1f} s and holds {found:.1f} s")
    first, last = spans.get(index, (0.0, 0.0))
    check_length(path.name, last - first)
    return last - max(first, 0)
