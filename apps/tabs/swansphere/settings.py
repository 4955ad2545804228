from pathlib import Path
from typing import Any, Literal

from apps.tabs.swansphere.player_settings import RECORDING_SUFFIXES, sofa_upload
from apps.workbench import Arms, CheckSettings, Settings, setting, upload
from backend.data.suffixes import PANORAMA_SUFFIXES, PICTURE_SUFFIXES
from backend.installation import PROGRAM

ARMS = Arms(
    swansphere="SwanSphere",
    whole_clip="Whole-clip DiT",
    semantic_svac="Semantic negatives only",
    no_dpo="SwanSphere before DPO",
    more_training="More training, no DPO",
    shuffled_video="Shuffled video",
    always_front="Always in front",
    codec="Codec round trip",
    recording="The true sound",
)
EXAMPLE_PROMPT = "a bell on my left, moving behind me"
LONGEST_SECONDS = 60


def _model() -> Any:
    return setting(
        "",
        "Model",
        f"A file from {PROGRAM} train swansphere. Empty takes the shipped weights.",
        operator=True,
        max_length=1000,
        advanced=True,
    )


class GenerateSettings(Settings):
    prompt: str = setting(
        EXAMPLE_PROMPT,
        "Prompt",
        "One or two of bell, bird, drum, flute, guitar and water, and where they are or go.",
        max_length=400,
        multiline=True,
    )
    scene: Literal["none", "bird", "duet", "bell", "stream"] = setting(
        "none",
        "360° video",
        "A generated video to give sound to. The example prompt is then left out.",
        labels={
            "none": "None",
            "bird": "A bird flies over",
            "duet": "Flute and drum take turns",
            "bell": "A bell goes round",
            "stream": "Guitar and water",
        },
    )
    video: Path | None = upload(
        "Your 360° video or picture",
        "Twice as wide as high. The shipped weights have seen no real footage, so keep a prompt with it.",
        suffixes=PANORAMA_SUFFIXES,
    )
    seconds: float | None = setting(
        None,
        "Length",
        "In seconds, up to 60. Empty takes your video's length, or 4.",
        ge=0.25,
        le=LONGEST_SECONDS,
    )
    generator: Literal["swansphere", "whole_clip", "semantic_svac", "no_dpo"] = setting(
        "swansphere", "Listen to", "The method, or a baseline. No baseline has had DPO.", labels=ARMS.labels
    )
    steps: int = setting(20, "Euler steps", "For each patch.", ge=1, le=50, step=1, advanced=True)
    guidance: float = setting(
        1.4, "Guidance", "How hard the planner's output pulls.", ge=1, le=5, step=0.1, advanced=True
    )
    history_guidance: float = setting(
        1.0, "History guidance", "How hard the last patch pulls.", ge=0, le=5, step=0.1, advanced=True
    )
    model: str = _model()
    sofa: Path | None = sofa_upload()


class ClaimSettings(CheckSettings):
    data: Path | None = upload(
        "Your recordings",
        "A 360° video with ambisonic sound, or a zip or folder of them, that the model has not seen.",
        suffixes=(".zip", *RECORDING_SUFFIXES, *PICTURE_SUFFIXES),
        folders=True,
    )
    convention: Literal["auto", "ambix", "fuma", "n3d"] = setting(
        "auto", "Convention", "Of your channels. Auto takes that in captions.jsonl, or AmbiX.", advanced=True
    )
    limit: int | None = setting(
        None, "Clips", "At most this many for each kind of input.", ge=2, le=10_000, advanced=True
    )
    model: str = _model()
