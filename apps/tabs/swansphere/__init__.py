"""SwanSphere: streaming spatial audio from panoramic video and text."""

from pathlib import Path

from apps.tabs.swansphere.player_settings import ANNOTATE, LISTEN, UNSTORED
from apps.tabs.swansphere.settings import ClaimSettings, GenerateSettings
from apps.workbench import Experiment, Paper, Preset, Tab

_ERROR = "Degrees from the asked path: each source's median over time, then the mean over the sources."
_SCORES = {
    "direction_error": f"{_ERROR} The median over the clips.",
    "mean_direction_error": "The mean over the clips.",
    "right_sounds": "The share of clips in which an independent classifier hears just the right sounds.",
    "timing": "In an arm given video alone: the share of quarter seconds with the right sources on.",
    "reward": "The mean of DPO's total reward.",
}

TAB = Tab(
    id="swansphere",
    title="Spatial audio",
    tagline="Type a scene or pick a 360° video, hear it at once, and turn your head in it.",
    group="Start here",
    paper=Paper(
        title="Towards Streaming Synchronized Spatial Audio Generation "
        "via Autoregressive Diffusion Transformer",
        authors="Lei, Zhang, Pan, Pu, Guo, Li and Zhao",
        url="https://arxiv.org/abs/2605.30940",
        reported=(
            "A model of 1.09 billion parameters gives its first audio after 0.21 s. A whole-clip diffusion "
            "transformer of like size takes 6.47 s.",
            "Angular error from video is 1.03, against 1.14 for the whole-clip model, 1.12 with semantic "
            "negatives only, and 1.22 without DPO.",
            "These figures come from summaries of the paper, and have not been checked against its text.",
        ),
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.swansphere.generator:Rollout",
    widgets=("ambisonic",),
    models=("google/flan-t5-small",),
    weights=("swansphere.safetensors", "swansphere-baselines.safetensors"),
    experiments=(
        Experiment(
            id="generate",
            title="Generate",
            summary="Stream four-channel sound for a prompt, a 360° video, or both.",
            settings=GenerateSettings,
            run="apps.tabs.swansphere.generate:run",
            preload="apps.tabs.swansphere.models:preload",
            metrics={
                "arms.*.direction_error": f"{_ERROR} Null if nothing says where the sound should be.",
                "arms.*.right_sounds": "1 if an independent classifier hears the asked sounds and no other.",
                "arms.*.first_audio_seconds": "The wait for the first chunk, with the model loaded.",
                "arms.*.total_seconds": "The time taken for the whole clip.",
                "arms.*.times_real_time": "The clip's length divided by that time.",
                "arms.*.late_chunks": "Chunks that were not ready when a player would have needed them.",
                "azimuth": "Direction of the whole clip's intensity vector, in degrees. Left is positive.",
                "elevation": "Its elevation, in degrees. Up is positive.",
                "caption": "What the caption pipeline makes of the generated sound.",
            },
            miniature={"seconds": 1.0, "steps": 4},
            timings=("arms.*.times_real_time", "arms.*.late_chunks"),
            tolerance=0.1,
            single_threaded=True,
            unstored=UNSTORED,
        ),
        LISTEN,
        ANNOTATE,
        Experiment(
            id="check",
            title="Check the claim",
            summary="Test streaming, SVAC and DPO on 350 held-out videos and phrasings.",
            settings=ClaimSettings,
            run="apps.tabs.swansphere.check:run",
            metrics={
                **_SCORES,
                "arms.*": "Those scores for each arm, from video.",
                "inputs.*": "The same from video, from text and from both.",
                "groups.*": "SwanSphere's, for one sound, for two, and for pairs kept out of training.",
                "first_audio_seconds.*": "For each arm and clip length, the median wait for the first chunk.",
                "rows": "Recordings read from your folder.",
            },
            miniature={"limit": 2},
            tolerance=0.1,
        ),
    ),
    presets=(
        Preset(
            id="duet",
            title="Sound for a silent video",
            look_for="No prompt is given. Each instrument plays from its badge, and only while it is lit.",
            experiment="generate",
            settings={"scene": "duet"},
        ),
        Preset(
            id="two-sounds",
            title="Two sounds, two places",
            look_for="Turn towards the bird, then towards the drum. Each keeps its own direction.",
            experiment="generate",
            settings={"prompt": "a bird flying from left to right and a drum behind me"},
        ),
        Preset(
            id="crowd",
            title="Ask for three",
            look_for="It has only ever heard two sounds at once. One goes missing, or takes another's place.",
            experiment="generate",
            settings={"prompt": "a flute on my left, a drum on my right and a bell behind me"},
            failure=True,
        ),
    ),
)
