"""The generator's rates. Importing this module loads no library."""

RATE = 16_000  # samples a second
HOP, WINDOW = 125, 500  # of the short-time Fourier transform
FRAME = 8 * HOP  # samples per latent frame
PATCH_FRAMES = 4  # latent frames per patch
PATCH = PATCH_FRAMES * FRAME  # samples per patch: one planner step, one picture, one streamed chunk
PATCH_SECONDS = PATCH / RATE
CLIP_PATCHES = 16  # in a training clip
CLIP_SECONDS = CLIP_PATCHES * PATCH_SECONDS  # also the time that a move in a prompt takes
PICTURE_WIDTH = 64  # of the panorama that the video encoder sees


def picture_times(patches: int) -> list[float]:
    """The middle of each patch, in seconds."""
    return [(index + 0.5) * PATCH_SECONDS for index in range(patches)]
