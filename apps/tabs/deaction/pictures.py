"""A step's screenshot, with its markers, as a small picture for a report."""

import base64
import io

from apps.workbench import Picture
from backend.methods.deaction import Step
from backend.methods.deaction.code import bare_code, mouse_points
from backend.methods.deaction.screenshots import marked

_LONGEST_SIDE, _COLOURS = 960, 64


def picture_of(step: Step, label: str) -> Picture:
    assert step.screen.picture is not None
    picture, buffer = marked(step.screen.picture(), mouse_points(bare_code(step.action))), io.BytesIO()
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.quantize(_COLOURS, method=2).save(buffer, "PNG", optimize=True)
    return Picture(png=base64.b64encode(buffer.getvalue()).decode(), label=label)
