"""Limits on input size, checked before work starts. `docs/limits.md` lists them."""

import os
from dataclasses import dataclass

from backend.access import is_public
from backend.errors import InputError


@dataclass(frozen=True)
class Limit:
    """An upper bound that the operator can change through an environment variable."""

    variable: str
    default: int
    unit: str
    public: int | None = None  # a lower default for public mode

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable, "").strip()
        if not text:
            return self.public if self.public and is_public() else self.default
        if not text.isdecimal() or int(text) == 0:
            raise InputError(f"{self.variable} is {text!r}. Set it to a whole number above 0, or unset it.")
        return int(text)

    def check(self, amount: float, subject: str, remedy: str) -> None:
        """Raise `InputError` if `subject`, which has `amount` units, is past the limit."""
        if amount > self.value:
            raise InputError(
                f"{subject} has {amount:,.0f} {self.unit}, and the limit is {self.value:,}. "
                f"{remedy}, or raise {self.variable}."
            )


FILE_MEGABYTES = Limit("LIVEPAPER_MAX_FILE_MB", 500, "MB", public=100)
UNPACKED_MEGABYTES = Limit("LIVEPAPER_MAX_UNPACKED_MB", 2_000, "MB when unpacked", public=500)
UPLOADS_MEGABYTES = Limit("LIVEPAPER_MAX_UPLOADS_MB", 50_000, "MB of uploads", public=5_000)
RECORD_MEGABYTES = Limit("LIVEPAPER_MAX_RECORD_MB", 50, "MB", public=5)
QUEUE = Limit("LIVEPAPER_MAX_QUEUE", 60, "waiting runs")
TURN_SECONDS = Limit("LIVEPAPER_MAX_TURN_SECONDS", 300, "seconds")
RUN_MEGABYTES = Limit("LIVEPAPER_MAX_RUN_MB", 4_000, "MB of memory")
CARRIED_MEGABYTES = Limit("LIVEPAPER_MAX_CARRIED_MB", 2_000, "MB of memory")
GPU_SECONDS = Limit("LIVEPAPER_MAX_GPU_SECONDS", 60, "seconds")
POINTS = Limit("LIVEPAPER_MAX_POINTS", 5_000_000, "points")
ROWS = Limit("LIVEPAPER_MAX_ROWS", 1_000_000, "rows")
COLUMNS = Limit("LIVEPAPER_MAX_COLUMNS", 2_000, "columns")
FEATURES = Limit("LIVEPAPER_MAX_FEATURES", 10_000, "features")
CELLS = Limit("LIVEPAPER_MAX_CELLS", 60_000_000, "cells")
CLIENTS = Limit("LIVEPAPER_MAX_CLIENTS", 500, "clients")
CLASSES = Limit("LIVEPAPER_MAX_CLASSES", 100, "classes")
ROUND_MEGABYTES = Limit("LIVEPAPER_MAX_ROUND_MB", 400, "MB of client models and batches")
PROMPTS = Limit("LIVEPAPER_MAX_PROMPTS", 10_000, "prompts")
EPISODES = Limit("LIVEPAPER_MAX_EPISODES", 5_000, "episodes", public=500)
TEXT_TOKENS = Limit("LIVEPAPER_MAX_TEXT_TOKENS", 512, "tokens")
TUNING_TOKENS = Limit("LIVEPAPER_MAX_TUNING_TOKENS", 2_048, "tokens", public=512)
BANNED_WORDS = Limit("LIVEPAPER_MAX_BANNED_WORDS", 200, "words")
STATES_MEGABYTES = Limit("LIVEPAPER_MAX_STATES_MB", 4_000, "MB of keys and values", public=800)
CALL_CACHE_MEGABYTES = Limit("LIVEPAPER_MAX_CALL_CACHE_MB", 200, "MB of answers")
MULTIMODAL_ROWS = Limit("LIVEPAPER_MAX_MULTIMODAL_ROWS", 50_000, "rows", public=5_000)
MODALITIES = Limit("LIVEPAPER_MAX_MODALITIES", 8, "text and picture columns")
POOL = Limit("LIVEPAPER_MAX_POOL", 10_000, "examples")
RESPONSES = Limit("LIVEPAPER_MAX_RESPONSES", 200, "responses")
PASSAGES = Limit("LIVEPAPER_MAX_PASSAGES", 200_000, "passages", public=20_000)
DENSE_PASSAGES = Limit("LIVEPAPER_MAX_DENSE_PASSAGES", 20_000, "passages", public=4_000)
MESSAGES = Limit("LIVEPAPER_MAX_MESSAGES", 200_000, "messages", public=20_000)
MEDIA_SECONDS = Limit("LIVEPAPER_MAX_MEDIA_SECONDS", 300, "seconds")
AUDIO_SAMPLES = Limit("LIVEPAPER_MAX_AUDIO_SAMPLES", 60_000_000, "samples over its channels")
PIXELS = Limit("LIVEPAPER_MAX_PIXELS", 80_000_000, "pixels")
FOLDER_FILES = Limit("LIVEPAPER_MAX_FOLDER_FILES", 10_000, "files")
PICTURE_MEGABYTES = Limit("LIVEPAPER_MAX_PICTURE_MB", 400, "MB of pictures at the model's size")
DEFENDED_PICTURES = Limit("LIVEPAPER_MAX_DEFENDED_PICTURES", 4_000, "pictures for each defence", public=400)
BATCH_PIXELS = Limit("LIVEPAPER_MAX_BATCH_PIXELS", 1_700_000, "pixels")
