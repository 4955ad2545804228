"""The experiments `listen` and `annotate`, with their settings. The UI process imports this."""

from pathlib import Path
from typing import Any, Literal

from apps.workbench import Experiment, Settings, setting, upload
from backend.data.suffixes import AUDIO_SUFFIXES, PANORAMA_SUFFIXES, SOFA_SUFFIXES, VIDEO_SUFFIXES

RECORDING_SUFFIXES = (*AUDIO_SUFFIXES, *VIDEO_SUFFIXES)
UNSTORED = ("ambix.wav", "binaural.wav")  # for `Experiment.unstored`, wherever the player is shown


def sofa_upload() -> Any:
    return upload(
        "Your own ears (SOFA)",
        "Measured head responses, in place of the built-in head model.",
        suffixes=SOFA_SUFFIXES,
        advanced=True,
    )


def _convention() -> Any:
    return setting(
        "ambix",
        "Convention",
        "The order and scale of your channels. Files rarely state it; a warning shows if it seems wrong.",
        labels={"ambix": "AmbiX (W Y Z X, SN3D)", "fuma": "FuMa (W X Y Z)", "n3d": "ACN/N3D (W Y Z X)"},
    )


class ListenSettings(Settings):
    audio: Path | None = upload(
        "Recording",
        "4-channel WAV, FLAC or Ogg, a 360° video with such a track, or a mono clip. Up to 5 minutes.",
        suffixes=RECORDING_SUFFIXES,
    )
    panorama: Path | None = upload(
        "Panorama",
        "A 360° picture or video, twice as wide as high, to show with it.",
        suffixes=PANORAMA_SUFFIXES,
    )
    convention: Literal["ambix", "fuma", "n3d"] = _convention()
    path: Literal["still", "circle", "across", "overhead"] = setting(
        "still",
        "Path of a mono clip",
        "A mono clip has no direction of its own, so it is given this one.",
        labels={
            "still": "Stays where it starts",
            "circle": "Circles you once",
            "across": "Crosses to the other side",
            "overhead": "Passes over your head",
        },
    )
    azimuth: float = setting(
        60.0, "It starts at azimuth", "Degrees: 0 is in front, 90 left, −90 right.", ge=-180, le=180, step=5
    )
    elevation: float = setting(
        0.0, "It starts at elevation", "Degrees: 90 is straight up.", ge=-90, le=90, step=5, advanced=True
    )
    downmix: bool = setting(
        False, "Mix stereo to mono", "Place a stereo clip on the path, instead of refusing it.", advanced=True
    )
    sofa: Path | None = sofa_upload()


class AnnotateSettings(Settings):
    data: Path | None = upload(
        "Recordings",
        "A zip of ambisonic recordings or 360° videos. The command line takes a folder too.",
        suffixes=(*RECORDING_SUFFIXES, ".zip"),
        folders=True,
    )
    convention: Literal["ambix", "fuma", "n3d"] = _convention()
    save: bool = setting(
        False,
        "Save in the folder",
        "On the command line, also write captions.jsonl into the folder, where training reads it.",
        operator=True,
        advanced=True,
    )


LISTEN = Experiment(
    id="listen",
    title="Play a recording",
    summary="Put on headphones and turn your head inside an ambisonic recording.",
    settings=ListenSettings,
    run="apps.tabs.swansphere.listen:listen",
    metrics={
        "azimuth": "Direction of the whole clip's intensity vector, in degrees. Left is positive.",
        "elevation": "Its elevation, in degrees. Up is positive.",
        "diffuseness": "0 for one still source, 1 when no direction prevails.",
        "caption": "The generated spatial caption.",
        "events": "Sound events found.",
        "duration": "Length of the clip, in seconds.",
        "rate": "Samples per second.",
        "channels": "Channels in the file.",
        "convention_warning": "Whether the channel energies contradict the chosen convention.",
        "gain_db": "Change of level in the player and the binaural mix.",
    },
    unstored=UNSTORED,
    tolerance=1e-2,
)

ANNOTATE = Experiment(
    id="annotate",
    title="Caption a folder",
    summary="Turn ambisonic recordings into training data: find each sound, track it, and put it in words.",
    settings=AnnotateSettings,
    run="apps.tabs.swansphere.annotate:annotate_folder",
    metrics={
        "rows": "Recordings captioned.",
        "skipped": "Files that could not be read.",
        "warnings": "Recordings whose channel energies contradict the chosen convention.",
        "events": "Sound events found.",
        "duration": "Length of all the recordings, in seconds.",
        "direction_error": "For generated scenes, the median degrees from a track to the nearest source.",
    },
    tolerance=1e-2,
)
