"""The data of the replay widget: recorded poses, and the camera's frames in one sprite sheet."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from PIL import Image

from apps.tabs.shared.traces import short
from apps.tabs.vla_fixbench.settings import ARMS
from apps.tabs.vla_fixbench.tally import fault_label
from apps.workbench import NEUTRAL, Mark, Widget, pack
from backend.methods.vla_fixbench import Attempt, Invalid, Take, scene
from backend.methods.vla_fixbench.simulator import DELTA
from backend.methods.vla_fixbench.takes import Moment

SHEET_FILE = "frames.webp"
_TILE, _COLUMNS, _POSE_UNIT = 96, 16, 1e-4


class Reel:
    """Collects the episodes of one widget."""

    def __init__(self) -> None:
        self._pictures: list[np.ndarray] = []

    def frames_only(self, take: Take) -> dict[str, Any]:
        """What a camera would have recorded, and nothing of the fault or the outcome."""
        film = self._film(take.moments) | {"stages": take.stages}
        return {"instruction": take.scenario.instruction, "plate": short(take.plate), "alone": film}

    def episode(self, take: Take, attempts: Mapping[str, Attempt], first: str) -> dict[str, Any]:
        fault = take.scenario.fault
        return self.frames_only(take) | {
            "title": fault_label(take.scenario),
            "fault": fault and {"onset": fault.onset, "duration": fault.duration},
            "success": take.success,
            "first": list(attempts).index(first),
            "arms": [self._arm(arm, attempt) for arm, attempt in attempts.items()],
        }

    def _arm(self, arm: str, attempt: Attempt) -> dict[str, Any]:
        shown: dict[str, Any] = {
            "label": ARMS.labels[arm],
            "color": ARMS.colors[arm],
            "success": attempt.success,
        }
        if isinstance(attempt.answer, Invalid):
            shown["invalid"] = attempt.answer.reason
        if attempt.repairs:
            repair, take = attempt.repairs[0], attempt.take
            film = self._film(take.moments[repair.rollback :]) | {"stages": take.stages[repair.rollback :]}
            shown |= {"repair": asdict(repair), "film": film, "retraced": _packed(take.retraced)}
        return shown

    def _film(self, moments: Sequence[Moment]) -> dict[str, Any]:
        first = len(self._pictures)
        self._pictures += [moment.picture for moment in moments]
        poses = np.concatenate([moments[0].poses[-1:], *(moment.poses for moment in moments[1:])])
        return {"poses": _packed(poses), "tile": first, "frames": len(moments)}

    def widget(self, title: str, caption: str, **data: Any) -> Widget:
        stage = {
            "boxes": [box._asdict() for box in scene.BOXES],
            "plateRadius": scene.PLATE_RADIUS,
            "posesPerFrame": scene.POSES_PER_FRAME,
            "poseUnit": _POSE_UNIT,
            "delta": DELTA,
        }
        sheet = {"file": SHEET_FILE, "tile": _TILE, "columns": _COLUMNS}
        data |= {"scene": stage, "sheet": sheet}
        return Widget(id="replays", title=title, caption=caption, widget="fixbench", data=data)

    def files(self) -> dict[str, bytes]:
        sheet = Image.new("RGB", (_COLUMNS * _TILE, -(-len(self._pictures) // _COLUMNS) * _TILE))
        for index, pixels in enumerate(self._pictures):
            tile = Image.fromarray(pixels).resize((_TILE, _TILE), Image.Resampling.BILINEAR)
            sheet.paste(tile, (index % _COLUMNS * _TILE, index // _COLUMNS * _TILE))
        sheet.save(buffer := io.BytesIO(), "WEBP", quality=55, method=2)
        return {SHEET_FILE: buffer.getvalue()}


def _packed(poses: np.ndarray) -> Any:
    return pack(np.rint(np.clip(poses.ravel() / _POSE_UNIT, -32767, 32767)).astype(np.int16))


def cover(take: Take, repaired: Take) -> list[Mark]:
    """The gripper's height over time, with and without the repair, and the block's beneath it."""
    marks = []
    for run, color, lift in ((take, NEUTRAL, 0.55), (repaired, ARMS.colors["oracle"], 0)):
        poses = np.concatenate([moment.poses for moment in run.moments])
        blocks = [moment.block(run.scenario.target)[2] for moment in run.moments]
        for kind, heights in (("line", poses[:, 2]), ("dots", np.array(blocks))):
            x, y = np.linspace(0, 2, len(heights)), lift + 4 * heights
            marks.append(Mark.model_validate({"kind": kind, "x": short(x), "y": short(y), "color": color}))
    return marks
