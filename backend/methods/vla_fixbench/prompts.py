"""What a vision-language model is shown: one contact sheet, and the task in words."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from backend.methods.vla_fixbench import scene
from backend.methods.vla_fixbench.diagnosis import Clip

_ACROSS = 4
DIRECTIONS = (("left", "right"), ("towards the camera", "away from the camera"), ("down", "up"))


def sampled_frames(frames: int) -> list[int]:
    """Up to 16, evenly spaced, with the first and the last."""
    return np.rint(np.linspace(0, frames - 1, min(frames, _ACROSS**2))).astype(int).tolist()


def contact_sheet(clip: Clip) -> Image.Image:
    """512 × 512. Each tile has its frame's number, and the axes of an offset."""
    sheet, font = Image.new("RGB", (_ACROSS * scene.SIDE,) * 2, "white"), ImageFont.load_default(14)
    for index, frame in enumerate(sampled_frames(len(clip))):
        pen = ImageDraw.Draw(tile := Image.fromarray(clip.pictures[frame]))
        pen.rectangle((0, 0, tile.width - 1, tile.height - 1), outline="white")
        pen.text((4, 2), str(frame), "black", font, stroke_width=2, stroke_fill="white")
        for axis, tip in zip("xyz", ((26, 121), (17, 110), (6, 101)), strict=True):
            pen.line([(6, 121), tip], "black")
            pen.text((tip[0] + 2, tip[1] - 8), axis, "black")
        sheet.paste(tile, (index % _ACROSS * scene.SIDE, index // _ACROSS * scene.SIDE))
    return sheet


def briefing(clip: Clip) -> str:
    state = "It is paused at the last frame." if clip.live else "The run has ended."
    return f"These numbered frames show a robot gripper that was told: {clip.instruction} {state}"
