"""Draws the desktop, and numbered markers on any screenshot."""

import textwrap
from collections.abc import Sequence
from functools import partial

from PIL import Image, ImageDraw, ImageFont

from backend.methods.deaction.desktop import Action, Desktop
from backend.methods.deaction.trajectories import Screen

SIZE = (720, 520)
_CORNERS = {"Files": (12, 12), "Mail": (366, 12), "Web": (12, 186), "Settings": (366, 186)}
_PANE_WIDTH, _BAR, _ROW = 342, 24, 19
_HEIGHTS = {"Files": 164, "Mail": 164, "Web": 126, "Settings": 126}
_WALL, _FRAME, _INK, _MUTED, _MARKER = "#35597A", "#DDE3EC", "#1C2330", "#566074", "#D0021B"


def screen_of(desktop: Desktop) -> Screen:
    return Screen(desktop.text, partial(screenshot, desktop))


def code_of(action: Action, desktop: Desktop) -> str:
    """The action as an agent writes it: the pointer goes to the item, and the call follows."""
    for pane, rows in desktop.panes().items():
        for row, (item, _) in enumerate(rows):
            if item == action.target:
                left, top = _CORNERS[pane]
                return f"pyautogui.moveTo({left + 14}, {top + _BAR + 13 + row * _ROW})\n{action.call}"
    return action.call


def screenshot(desktop: Desktop) -> Image.Image:
    picture = Image.new("RGB", SIZE, _WALL)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(14)

    def window(title: str, left: int, top: int, width: int, height: int) -> None:
        draw.rounded_rectangle((left, top, left + width, top + height), 6, "white")
        draw.rounded_rectangle((left, top, left + width, top + _BAR), 6, _FRAME)
        draw.text((left + 10, top + 4), title, _INK, font)

    for pane, rows in desktop.panes().items():
        left, top = _CORNERS[pane]
        window(pane, left, top, _PANE_WIDTH, _HEIGHTS[pane])
        for row, ((_, name), state) in enumerate(rows):
            y = top + _BAR + 5 + row * _ROW
            draw.text((left + 30, y), name, _INK, font)
            draw.text((left + _PANE_WIDTH - 10, y), state[:30], _MUTED, font, anchor="ra")
    title, *paragraphs = desktop.window
    window(title, 12, 322, 696, 186)
    lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, 92)]
    for row, line in enumerate(lines[:7]):
        draw.text((24, 354 + row * 21), line, _INK, font)
    return picture


def marked(picture: Image.Image, points: Sequence[tuple[float, float]]) -> Image.Image:
    """A copy with a numbered ring at each point. A point within the unit square is a share of the size."""
    copy = picture.convert("RGB")
    radius = max(9, copy.width // 90)
    draw, font = ImageDraw.Draw(copy), ImageFont.load_default(1.4 * radius)
    for number, (x, y) in enumerate(points, 1):
        if max(x, y) <= 1:
            x, y = x * copy.width, y * copy.height
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), outline=_MARKER, width=radius // 3)
        draw.text((x, y), str(number), _MARKER, font, anchor="mm", stroke_width=1, stroke_fill="white")
    return copy
