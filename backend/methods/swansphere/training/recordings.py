"""A user's folder of 360° videos and ambisonic recordings, cut into training clips."""

import hashlib
import math
import re
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import resample_poly

from backend.data.files import counted
from backend.data.folders import as_folder, files_in
from backend.data.suffixes import AUDIO_SUFFIXES, PANORAMA_SUFFIXES, VIDEO_SUFFIXES
from backend.data.video import read_panorama
from backend.errors import InputError
from backend.methods.swansphere.clock import CLIP_PATCHES, PATCH, PICTURE_WIDTH, RATE, picture_times
from backend.methods.swansphere.spatial.ambisonics import Convention
from backend.methods.swansphere.spatial.captions import annotate
from backend.methods.swansphere.spatial.recordings import read_ambisonics
from backend.methods.swansphere.training.caption_files import CAPTIONS, caption_rows, caption_text
from backend.methods.swansphere.training.corpus import Clip

SUFFIXES = (*AUDIO_SUFFIXES, *PANORAMA_SUFFIXES, ".txt", ".jsonl")
_CLIP = CLIP_PATCHES * PATCH
_LEVEL, _PEAK = 0.06, 0.55  # as in the generated scenes


class Recordings:
    """NAME.wav goes with the video or picture NAME.*, and a video without one uses its own audio track.

    A clip's caption is NAME.txt, else the file's row in captions.jsonl, else the caption pipeline's.
    Without a `convention`, a file has that of its row, or else AmbiX. `data` may be a zip, or one video.
    """

    def __init__(self, data: Path, convention: Convention | None = None) -> None:
        self.notes: list[str] = []
        self.count = 0  # of recordings
        self._clips: list[Clip] = []
        if not data.exists():
            raise InputError(f"{data} does not exist. Give a folder of 360° videos with ambisonic sound.")
        is_video = data.is_file() and data.suffix.lower() in VIDEO_SUFFIXES
        with nullcontext(data.parent) if is_video else as_folder(data, SUFFIXES) as folder:
            paths = [data] if is_video else files_in(folder, SUFFIXES)
            pairs = {pair[0].relative_to(folder).as_posix(): pair for pair in _pairs(paths)}
            listed = [path for path in paths if path.parent == folder and path.name.lower() == CAPTIONS]
            rows, self.notes = caption_rows(listed[-1], list(pairs)) if listed else ({}, [])
            for name, (sound, panorama, text) in pairs.items():
                row = {"convention": "ambix", **rows.get(name, {})}
                row |= {"convention": convention} if convention else {}
                try:
                    self._clips += self._cut(
                        sound, panorama, row | ({"caption": caption_text(text)} if text else {})
                    )
                    self.count += 1
                except InputError as error:
                    self.notes.append(f"Skipped {name}: {error}")
        if not any(clip.shows_sources for clip in self._clips):
            raise InputError(
                f"{data.name or data} holds no pair of a panorama and a readable ambisonic recording. "
                "Put in 360° videos with a 4-channel track, or NAME.mp4 beside NAME.wav. "
                + " ".join(self.notes[:2])
            )
        # The codec learns from the first clips, which must not all be of one recording.
        self._clips = [self._clips[index] for index in np.random.default_rng(0).permutation(len(self))]
        digest = hashlib.sha256()
        for clip in self._clips:
            digest.update(clip.ambix.tobytes() + clip.pictures.tobytes() + clip.caption.encode())
        self.fingerprint = digest.hexdigest()
        self.notes.append(f"Cut {counted(self.count, 'recording')} into {counted(len(self), 'clip')} of 4 s.")

    def __len__(self) -> int:
        return len(self._clips)

    def clip(self, index: int) -> Clip:
        return replace(self._clips[index], ambix=self._clips[index].ambix.astype(np.float32))

    def _cut(self, sound: Path, panorama: Path | None, row: dict[str, Any]) -> list[Clip]:
        recording = read_ambisonics(sound, row["convention"])
        ambix = resample_poly(recording.ambix, RATE, recording.rate, axis=1)
        ambix *= min(_LEVEL / max(ambix[0].std(), 1e-9), _PEAK / max(np.abs(ambix).max(), 1e-9))
        count = max(1, math.floor(ambix.shape[1] / _CLIP + 0.5))
        ambix = np.pad(ambix, ((0, 0), (0, max(0, count * _CLIP - ambix.shape[1]))))
        pictures = np.zeros((count * CLIP_PATCHES, PICTURE_WIDTH // 2, PICTURE_WIDTH, 3), np.uint8)
        self.notes += recording.notes
        if panorama:
            video = read_panorama(panorama)
            pictures = np.stack(list(video.frames(picture_times(len(pictures)), PICTURE_WIDTH)))
            if video.seconds is not None and abs(video.seconds - recording.seconds) > 1:
                self.notes.append(
                    f"{video.name} and {recording.name} differ in length. They are taken to start together."
                )
        caption = row.get("caption", "")
        if re.match(r"From \d+\.\d to \d+\.\d s, ", caption):  # the pipeline's own, for the whole recording
            caption = ""
        clips = []
        for index in range(count):
            part = ambix[:, index * _CLIP : (index + 1) * _CLIP]
            frames = pictures[index * CLIP_PATCHES : (index + 1) * CLIP_PATCHES]
            text = caption or _brief_caption(part)
            clips.append(Clip(part.astype(np.float16), frames, text, shows_sources=panorama is not None))
        return clips


def _pairs(paths: list[Path]) -> Iterator[tuple[Path, Path | None, Path | None]]:
    """(sound, panorama, text) for each name."""
    groups: dict[str, list[Path]] = {}
    for path in paths:
        groups.setdefault(str(path.with_suffix("")).lower(), []).append(path)
    for group in groups.values():
        sounds, videos, panoramas, texts = (
            [path for path in group if path.suffix.lower() in suffixes]
            for suffixes in (AUDIO_SUFFIXES, VIDEO_SUFFIXES, PANORAMA_SUFFIXES, (".txt",))
        )
        if sounds or videos:
            yield [*sounds, *videos][0], [*videos, *panoramas, None][0], [*texts, None][0]


def _brief_caption(ambix: np.ndarray) -> str:
    """The pipeline's two strongest events, without their times, to fit the text encoder."""
    events = sorted(annotate(ambix, RATE).events, key=lambda event: -event.level)[:2]
    return " and ".join(f"a {event.sound} {event.where}" for event in events)
