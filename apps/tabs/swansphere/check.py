"""Runs the generator and its ablations on held-out scenes and phrasings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from apps.tabs.swansphere import models, protocol
from apps.tabs.swansphere.check_report import Findings
from apps.tabs.swansphere.settings import EXAMPLE_PROMPT, ClaimSettings
from apps.workbench import Context, Events, Progress
from backend.errors import InputError
from backend.installation import PROGRAM
from backend.methods.swansphere import Sampling, SwanSphere, study
from backend.methods.swansphere.spatial.ambisonics import encode
from backend.methods.swansphere.training.recordings import Recordings
from backend.methods.swansphere.world.scenes import HELD_OUT_PAIRS


def run(settings: ClaimSettings, context: Context) -> Events:
    yield Progress(0.0, "Loading the models. The first run downloads the text encoder.")
    loaded = models.load(settings.model)
    models.require(loaded, "whole_clip")
    findings = Findings()
    counts = dict(protocol.QUICK_CASES if settings.quick else protocol.CASES)
    case: Callable[[study.Given, int], study.Case] = partial(study.held_out, "test", seed=settings.seed)
    if settings.data:
        own = _own_cases(settings.data, settings, findings)
        counts, case = {"video": min(len(own), counts["video"])}, lambda _, index: own[index]
    if bool(settings.data) == loaded["swansphere"].knows_generated_scenes:
        findings.notes.append(
            "The model was trained on generated scenes, and is tested on your recordings. For a fair test, "
            f"train on others like them with {PROGRAM} train swansphere --data DIR, and name that in Model."
            if settings.data
            else "The model was trained on your recordings, and is tested on generated scenes. Use --data."
        )
    counts = {given: min(count, settings.limit or count) for given, count in counts.items()}

    version, done = models.stamp(settings.model), 0
    for given, count in counts.items():
        for indices in np.array_split(range(count), max(1, count // protocol.BATCH)):
            yield Progress(
                0.9 * done / sum(counts.values()), f"From {given}: clip {indices[0] + 1} of {count}"
            )
            cases = [case(given, int(index)) for index in indices]
            seed = 100_000 * settings.seed + done
            for arm in _arms(given):
                scores = context.remember(
                    f"{version} {given} {done} {arm}", partial(_scores, loaded, arm, cases, seed)
                )
                findings.add(given, arm, scores)
                yield Progress(
                    0.9 * done / sum(counts.values()), f"From {given}: clip {indices[0] + 1} of {count}"
                )
            findings.add(given, "cases", _described(cases))
            done += len(cases)
        yield findings.report()

    brief = settings.quick or settings.limit is not None
    for length in (2, protocol.CLAIM_LENGTH) if brief else protocol.LENGTHS:
        for _ in range(min(protocol.TIMINGS, settings.limit or protocol.TIMINGS)):
            yield Progress(0.95, f"Timing the first sound of a {length} s clip")
            for arm in ("swansphere", "whole_clip"):
                waited = study.first_audio_seconds(loaded[arm], EXAMPLE_PROMPT, length)
                findings.waits.setdefault(arm, {}).setdefault(length, []).append(waited)
    yield findings.report()


def _arms(given: study.Given) -> tuple[str, ...]:
    controls = ("shuffled_video", "always_front", "codec", "recording")
    return (*protocol.MODELS[given], *(controls if given == "video" else ()))


def _scores(loaded: dict[str, SwanSphere], arm: str, cases: list[study.Case], seed: int) -> study.Scores:
    """Every generator gets the same seed. Rewards come from the full model's encoders."""
    model = loaded.get(arm, loaded["swansphere"])
    if arm == "recording":
        return study.scores([case.clip.ambix for case in cases], cases)
    if arm == "always_front":
        return study.scores([encode(case.clip.ambix[0], (1, 0, 0)) for case in cases], cases)
    if arm == "codec":
        latents = study.true_latents(model, cases)
    else:
        shown = cases[1:] + cases[:1] if arm == "shuffled_video" else cases
        latents = study.sample(model, shown, Sampling(), seed)
    rewards = study.rewards(loaded["swansphere"], latents, cases)
    return study.scores(list(model.sound(latents)), cases) | {"reward": rewards}


def _described(cases: list[study.Case]) -> study.Scores:
    sounds = [{source.sound for source in case.scene.sources} for case in cases if case.scene]
    return {"sources": [len(item) for item in sounds], "unmet": [item in HELD_OUT_PAIRS for item in sounds]}


def _own_cases(data: Path, settings: ClaimSettings, findings: Findings) -> list[study.Case]:
    recordings = Recordings(data, None if settings.convention == "auto" else settings.convention)
    clips = [clip for index in range(len(recordings)) if (clip := recordings.clip(index)).shows_sources]
    if len(clips) < 2:
        raise InputError(
            f"{data.name} gives one clip of 4 s, and an interval needs 2 or more. Add recordings."
        )
    findings.rows = recordings.count
    findings.notes += recordings.notes
    if len(clips) > recordings.count:
        findings.notes.append(
            "Clips of one recording are alike, so the intervals are narrower than they should be."
        )
    return [study.Case("video", replace(clip, caption="")) for clip in clips]
