"""What the visitor asked for: a prompt, a video, and the scene that the result is scored against."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from apps.tabs.swansphere.settings import EXAMPLE_PROMPT, LONGEST_SECONDS, GenerateSettings
from backend.data.video import Panorama, read_panorama
from backend.errors import InputError
from backend.installation import PROGRAM
from backend.methods.swansphere.clock import CLIP_SECONDS, PATCH_SECONDS, RATE, picture_times
from backend.methods.swansphere.world import pictures
from backend.methods.swansphere.world.parsing import parse, sounds_named
from backend.methods.swansphere.world.scenes import FRONT, HELD_OUT_PAIRS, SHOWCASE, Scene, Source
from backend.methods.swansphere.world.sounds import SOUNDS

_BACKDROP = Scene((Source("bell", (FRONT,), visible=False),), seed=2)


@dataclass(frozen=True)
class Request:
    prompt: str
    seconds: float
    scene: Scene | None  # None if nothing says what the right sound would be
    video: Scene | Panorama | None
    notes: list[str]

    @property
    def times(self) -> list[float]:
        return picture_times(math.ceil(self.seconds / PATCH_SECONDS))

    @property
    def moves(self) -> bool:
        return isinstance(self.video, Scene) or (self.video is not None and self.video.seconds is not None)

    def frames(self, times: Sequence[float], width: int) -> Iterator[np.ndarray]:
        """The video. Without one, scenery to look around in, which the generator does not see."""
        if isinstance(self.video, Panorama):
            return self.video.frames(times, width)
        return (pictures.draw(self.video or _BACKDROP, time, width) for time in times)


def read_request(settings: GenerateSettings, knows_the_example: bool) -> Request:
    prompt, notes = " ".join(settings.prompt.split()), []
    upload = read_panorama(settings.video) if settings.video else None
    seconds = max(1, round(RATE * (settings.seconds or (upload and upload.seconds) or CLIP_SECONDS))) / RATE
    if upload and seconds > LONGEST_SECONDS + PATCH_SECONDS:
        raise InputError(
            f"{upload.name} lasts {seconds:.0f} s, and the generator makes up to {LONGEST_SECONDS} s. "
            "Cut the video, or set Length (seconds) to use its start."
        )
    if upload is None and settings.scene != "none":
        scene = replace(SHOWCASE[settings.scene], seconds=seconds)
        if prompt in ("", EXAMPLE_PROMPT):
            return Request("", seconds, scene, scene, ["The sound comes from the video alone."])
        notes = ["The generator reads both the prompt and the video. It is scored against the video."]
        return Request(prompt, seconds, scene, scene, notes)
    if upload is None and not prompt:
        raise InputError("There is no Prompt (prompt) and no video. Type a prompt, or choose a video.")
    if upload:
        notes += upload.notes
        if prompt == EXAMPLE_PROMPT and not knows_the_example:
            prompt, notes = "", [*notes, "The example prompt is left out."]
        notes += ["Your upload takes the place of the generated video."] * (settings.scene != "none")
        if upload.seconds is not None and seconds > upload.seconds + PATCH_SECONDS:
            notes.append(f"{upload.name} lasts {upload.seconds:.1f} s. After that its last frame stays.")
    sources = parse(prompt)
    asked = Scene(sources, seconds, settings.seed) if sources else None
    return Request(prompt, seconds, asked, upload, notes)


def limits_of_shipped_weights(request: Request) -> list[str]:
    """What the visitor should know when the request leaves the generated world."""
    notes, sounds = [], set(sounds_named(request.prompt))
    if isinstance(request.video, Panorama):
        notes.append(
            "The shipped weights know only generated scenes, in which coloured badges make six sounds. They "
            f"recognise nothing in real footage, so with {request.video.name} "
            + ("expect the sound to follow the prompt." if request.prompt else "expect silence or any sound.")
            + f" To train on your own videos: {PROGRAM} train swansphere --data DIR"
        )
    if request.prompt and not sounds:
        notes.append(
            f"The shipped weights know only {', '.join(SOUNDS[:-1])} and {SOUNDS[-1]}. The prompt "
            "names none of them, so you hear whichever seems nearest, and nothing is scored."
        )
    elif request.prompt and request.scene is None:
        notes.append(
            "The rule that scores prompts cannot tell which sound should be where, so nothing is scored. The "
            "shipped weights know up to two different sounds, each in one place or on one move."
        )
    elif len(sounds) > 2:
        notes.append("The shipped weights have never heard more than two sounds at once.")
    elif sounds in HELD_OUT_PAIRS:
        notes.append(
            f"The {' and '.join(sorted(sounds))} never met in training. "
            "They are kept apart as a test, which the model mostly fails."
        )
    if request.prompt and request.seconds > CLIP_SECONDS and request.scene and not request.moves:
        moving = any(len(source.path) > 1 for source in request.scene.sources)
        notes += [f"A move takes {CLIP_SECONDS:g} s. Then the sound stays where it is."] * moving
    return notes
