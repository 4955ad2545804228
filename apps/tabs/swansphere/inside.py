"""Two looks inside the method, on the visitor's own clip: SVAC's similarity, and DPO's candidates."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from apps.tabs.shared.traces import axis
from apps.tabs.swansphere.settings import ARMS
from apps.tabs.swansphere.takes import Take
from apps.workbench import PALETTE, Figure
from backend.methods.swansphere import Sampling, SwanSphere, dpo, svac
from backend.methods.swansphere.clock import CLIP_PATCHES, PATCH_FRAMES, PATCH_SECONDS, PICTURE_WIDTH
from backend.methods.swansphere.codec import turned
from backend.methods.swansphere.rewards import WEIGHTS
from backend.methods.swansphere.world.pictures import film
from backend.methods.swansphere.world.scenes import sound_of

_TURNS = np.arange(-180, 181, 10)


def views(
    loaded: dict[str, SwanSphere], model: SwanSphere, take: Take, sampling: Sampling, seed: int
) -> list[Figure]:
    """Both use the first four seconds. Without a video, one is drawn from what the prompt asks."""
    request, device = take.request, model.real_frames.device
    times = request.times[:CLIP_PATCHES]
    scene = request.scene and replace(request.scene, seconds=len(times) * PATCH_SECONDS)
    if request.video:
        pictures = np.stack(list(request.frames(times, PICTURE_WIDTH)))
    elif scene and take.judgement:
        pictures = film(scene, times, PICTURE_WIDTH, take.judgement.levels)
    else:
        return []
    latents = take.latents[: len(times) * PATCH_FRAMES]
    figures = [_rotation(loaded, torch.from_numpy(pictures)[None].to(device), latents, not request.video)]
    if scene:
        rewards, video = (
            loaded["swansphere"].rewards,
            torch.from_numpy(film(scene, times, PICTURE_WIDTH))[None],
        )
        conditions = model.conditions([request.prompt], video, len(times)).rows(
            torch.zeros(dpo.CANDIDATES).long()
        )
        candidates = model.generator.sample(conditions, sampling, torch.Generator().manual_seed(seed))
        reference = model.codec.encode(torch.from_numpy(sound_of(scene))[None].to(device))[0]
        figures.append(_candidates(rewards(candidates, reference, rewards.svac.video(video.to(device))[0])))
    return figures


def _rotation(
    loaded: dict[str, SwanSphere], pictures: torch.Tensor, latents: torch.Tensor, is_drawn: bool
) -> Figure:
    yaw = torch.from_numpy(np.radians(_TURNS)).to(latents)
    copies = turned(latents.expand(len(yaw), -1, -1), yaw)
    traces = []
    for arm in ("swansphere", "semantic_svac"):
        if arm in loaded:
            encoders = loaded[arm].svac
            similarity = svac.similarity(encoders.video(pictures), encoders.audio(copies)).cpu().numpy()
            name = "SVAC" if arm == "swansphere" else ARMS.labels[arm]
            line = {"color": ARMS.colors[arm]}
            traces.append(
                {"name": name, "x": _TURNS, "y": similarity.round(3), "mode": "lines", "line": line}
            )
    layout = {
        "xaxis": axis("The sound is turned left by (°)", dtick=90),
        "yaxis": axis("Similarity to the video"),
    }
    return Figure(
        id="svac",
        title="SVAC: does the sound fit the picture?",
        caption="A peak at 0° means that the video encoder knows where things are."
        + " This video is drawn from your prompt, and flashes in time with the sound." * is_drawn,
        figure={"data": traces, "layout": layout},
    )


def _candidates(scores: dict[str, torch.Tensor]) -> Figure:
    """Every reward is shown against the candidates' mean, since DPO learns from their differences alone."""
    order = scores["total"].argsort(descending=True).tolist()
    names = [f"{scores['total'][row]:.3f}" for row in order]
    names[0], names[-1] = f"Winner {names[0]}", f"Loser {names[-1]}"
    traces: list[dict[str, Any]] = [
        {
            "type": "bar",
            "orientation": "h",
            "name": f"{name.capitalize()} × {weight}",
            "x": (weight * (scores[name] - scores[name].mean()))[order].cpu().numpy().round(4),
            "customdata": scores[name][order].cpu().numpy().round(3),
            "hovertemplate": "%{customdata}",
            "marker": {"color": color},
        }
        for (name, weight), color in zip(WEIGHTS.items(), PALETTE[4:], strict=False)
    ]
    layout = {
        "barmode": "relative",
        "xaxis": axis("Reward, against the mean"),
        "yaxis": {"tickvals": list(range(len(names))), "ticktext": names, "autorange": "reversed"},
    }
    return Figure(
        id="candidates",
        title="DPO: eight candidates and their rewards",
        caption="Fresh samples for a generated video of this scene, scored against its true sound. "
        "In training, each update makes the winner more likely and the loser less.",
        figure={"data": traces, "layout": layout},
    )
