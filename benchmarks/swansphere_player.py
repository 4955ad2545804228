"""The player's accuracy and speed: python -m benchmarks.swansphere_player [FOLDER OF TEST DATA]."""

import csv
import sys
import time
from pathlib import Path

import numpy as np

from apps.tabs.swansphere.player import finished_view
from backend.methods.swansphere.clock import RATE
from backend.methods.swansphere.spatial.ambisonics import angle_between, intensity, steering, unit_vector
from backend.methods.swansphere.spatial.binaural import head_for
from backend.methods.swansphere.spatial.captions import annotate
from backend.methods.swansphere.spatial.paths import place
from backend.methods.swansphere.spatial.recordings import read_ambisonics
from backend.methods.swansphere.world import scenes

SCENES = 100


def real_directions(folder: Path) -> None:
    errors = []
    for row in csv.DictReader((folder / "directions.csv").read_text().splitlines()):
        recording = read_ambisonics(folder / row["file"], "fuma" if row["convention"] == "fuma" else "ambix")
        truth = unit_vector(float(row["azimuth_deg"]), float(row["elevation_deg"]))
        errors.append(angle_between(intensity(recording.ambix), truth))
    print(f"{len(errors)} panned speech clips: median {np.median(errors):.2f}°, worst {max(errors):.2f}°")


def tracking() -> None:
    rng, errors, found = np.random.default_rng(2026), [], []
    for _ in range(SCENES):
        scene = scenes.random_scene(rng)
        events = annotate(scenes.sound_of(scene), RATE).events
        times, azimuth, elevation = np.hstack([[item.times, item.azimuth, item.elevation] for item in events])
        heard = np.isfinite(azimuth)
        truths = [source.directions(times[heard]) for source in scene.sources]
        angles = angle_between(unit_vector(azimuth[heard], elevation[heard]), truths)
        errors += angles.min(axis=0).tolist()
        found += ((angles < 10).sum(axis=1) >= 10).tolist()
    median, tail = np.percentile(errors, [50, 95])
    print(f"{SCENES} generated scenes: median {median:.2f}°, 95th percentile {tail:.2f}°")
    print(f"sources tracked within 10° for at least 0.5 s: {sum(found)} of {len(found)}")


def cues(sofa: Path | None, rate: int = 48_000) -> None:
    head = head_for(rate, sofa)

    def spectrum(azimuth: float, elevation: float, low: int, high: int) -> np.ndarray:
        impulse = np.einsum("c,ect->et", steering(unit_vector(azimuth, elevation)), head.filters)
        return np.fft.rfft(impulse, rate)[:, low : high + 1]

    def level(azimuth: float, elevation: float, low: int, high: int) -> float:
        return 10 * np.log10(np.mean(np.abs(spectrum(azimuth, elevation, low, high)[0]) ** 2))

    left, right = spectrum(90, 0, 400, 400)[:, 0]
    print(
        f"{head.name}: delay {np.angle(left / right) / (2 * np.pi * 400) * 1e6:.0f} µs, "
        f"side {level(90, 0, 2000, 6000) - level(-90, 0, 2000, 6000):.1f} dB, "
        f"front {level(0, 0, 3000, 6000) - level(180, 0, 3000, 6000):.1f} dB, "
        f"height {level(0, 50, 6000, 9000) - level(0, -40, 6000, 9000):.1f} dB"
    )


def speed(seconds: int = 60, rate: int = 48_000) -> None:
    ambix = place(0.1 * np.random.default_rng(0).standard_normal(seconds * rate), "circle", 0, 0)
    started = time.process_time()
    annotate(ambix, rate)
    captioned = time.process_time()
    finished_view("benchmark", ambix, rate, title="", caption="")
    caption, files = captioned - started, time.process_time() - captioned
    print(f"{seconds} s at {rate} Hz, in CPU seconds: caption {caption:.1f}, files {files:.1f}")


def main() -> None:
    tracking()
    speed()
    cues(None)
    if len(sys.argv) > 1:
        audio = Path(sys.argv[1]) / "audio"
        cues(audio / "hrtf" / "MIT_KEMAR_normal_pinna.sofa")
        real_directions(audio / "foa_directions")


if __name__ == "__main__":
    main()
