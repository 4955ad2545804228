"""The claim check's protocol. It was fixed before the first run on the test scenes and phrasings."""

from backend.methods.swansphere.study import Given

CASES: dict[Given, int] = {"video": 150, "text": 150, "both": 50}
QUICK_CASES: dict[Given, int] = {"video": 30, "text": 30, "both": 10}
BATCH = 10
# The generators that run on each kind of input. Text never passes through the video encoder.
MODELS = {
    "video": ("swansphere", "whole_clip", "semantic_svac", "no_dpo", "more_training"),
    "text": ("swansphere", "whole_clip", "no_dpo", "more_training"),
    "both": ("swansphere",),
}
DIRECTION_MARGIN = 3.0  # degrees by which streaming may trail the whole-clip model and be "as accurate"

LENGTHS = (2, 5, 10, 30, 60)  # seconds of audio at which the first sound is timed
CLAIM_LENGTH = 10  # the paper's clips
TIMINGS = 6  # of each model at each length, interleaved
