"""`livepaper train swansphere`: the model first, then the baselines that `check` compares it with."""

import copy
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from backend.methods.swansphere import dpo, weights
from backend.methods.swansphere.clock import CLIP_PATCHES
from backend.methods.swansphere.codec import split
from backend.methods.swansphere.generator import StreamingGenerator
from backend.methods.swansphere.rewards import Rewards
from backend.methods.swansphere.spatial.ambisonics import Convention
from backend.methods.swansphere.training.corpus import Corpus, GeneratedScenes
from backend.methods.swansphere.training.examples import Examples
from backend.methods.swansphere.training.loop import Steps
from backend.methods.swansphere.training.recordings import Recordings
from backend.methods.swansphere.training.stages import Recipe, Stages

_REAL_FRAMES = 4096
_DPO_PATCHES = 4  # over a whole clip, good and bad moments would cancel


def run(
    out: Path,
    folder: Path,
    steps: int | None,
    seed: int,
    data: Path | None = None,
    convention: Convention | None = None,
) -> Iterator[tuple[float | None, str]]:
    """The fractions start again with each stage."""
    recipe = replace(Recipe().with_steps(steps or Recipe.generator.steps), seed=seed)
    corpus: Corpus = GeneratedScenes(recipe.scenes, seed)
    if data is not None:
        yield 0.0, f"Reading {data.name}"
        corpus = recordings = Recordings(data, convention)
        yield from ((None, note) for note in recordings.notes)
    stages = Stages(corpus, recipe, folder)
    header = {
        "size": asdict(recipe.size),
        "data": "recordings" if data else "generated",
        "training": asdict(recipe),
    }

    codec = yield from stages.codec()
    examples, svac, text = yield from stages.examples(spatial=True)
    rewards = Rewards(codec, svac, real_frames(examples).to(stages.device))
    base = yield from stages.generator("generator", examples)
    tuned = yield from preferred(stages, "dpo", base, examples, rewards)
    parts = _states(codec=codec, svac=svac, generator=tuned)
    weights.save(parts | {"text": text, "rewards": {"real_frames": rewards.real_frames}}, out, header)
    weights.baselines_of(out).unlink(missing_ok=True)  # they belonged to another model
    yield None, f"The model is in {out}. Next come its baselines, which `check` needs."

    plain_examples, plain_svac, _ = yield from stages.examples(spatial=False)
    longer = yield from continued(stages, base, examples)
    whole_clip = yield from stages.generator("whole-clip generator", examples, whole_clip=True)
    semantic = yield from stages.generator("generator on semantic svac", plain_examples)
    parts = _states(whole_clip=whole_clip, semantic_generator=semantic, semantic_svac=plain_svac)
    stored = {name: weights.rounded(value) for name, value in tuned.state_dict().items()}
    for arm, state in _states(no_dpo=base, more_training=longer).items():
        parts[f"{arm} change"] = {name: value - stored[name] for name, value in state.items()}
    weights.save(parts, weights.baselines_of(out), header)


def real_frames(examples: Examples) -> Tensor:
    content = split(examples.latents)[0].flatten(0, 1)
    rows = torch.randperm(len(content), generator=torch.Generator().manual_seed(0))[:_REAL_FRAMES]
    return content[rows].float()


def preferred(
    stages: Stages, name: str, base: StreamingGenerator, examples: Examples, rewards: Rewards
) -> Steps:
    """A copy of `base` after online DPO. The video is always given: the rewards know one right timing."""
    policy, schedule, device = copy.deepcopy(base), stages.recipe.dpo, stages.device

    def loss(rng: torch.Generator) -> Tensor:
        rows = examples.with_video(schedule.batch, rng)
        latents, conditions = examples.batch(rows, rng)
        start = int(torch.randint(CLIP_PATCHES - _DPO_PATCHES + 1, (), generator=rng))
        part = slice(start, start + _DPO_PATCHES)
        latents = latents.unflatten(1, (CLIP_PATCHES, -1))[:, part].flatten(1, 2).to(device)
        conditions = replace(
            conditions, video=examples.video[rows, part].float(), patch=conditions.patch[:, part]
        ).to(device)

        def reward(row: int, candidates: Tensor) -> Tensor:
            return rewards(candidates, latents[row], conditions.video[row])["total"]

        return dpo.online_loss(policy, base, conditions, reward, rng, latents)

    return (yield from stages.fit(name, policy, loss, schedule))


def continued(stages: Stages, base: StreamingGenerator, examples: Examples) -> Steps:
    """A control for DPO: as many updates of plain training, at its rate, on as much sound as it samples."""
    network, schedule = copy.deepcopy(base), stages.recipe.dpo
    loss = stages.flow_loss(network, examples, schedule.batch * dpo.CANDIDATES * _DPO_PATCHES // CLIP_PATCHES)
    return (yield from stages.fit("more training", network, loss, schedule))


def _states(**modules: Any) -> dict[str, weights.State]:
    return {name: module.state_dict() for name, module in modules.items()}
