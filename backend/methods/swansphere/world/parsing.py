"""Reads what a prompt asks for, by rule. The generator never sees this: it serves to score and to draw."""

import re
from itertools import pairwise

import numpy as np

from backend.methods.swansphere.world.scenes import FRONT, RAISED, Place, Source, circle, move

_SOUNDS = {
    "bell": r"bells?|chim(?:es?|ing)",
    "bird": r"birds?|birdsong|sparrows?",
    "drum": r"drums?|drummer|drumming",
    "flute": r"flutes?|whistle",
    "guitar": r"guitars?|guitarist|strings",
    "water": r"water|drips?|dripping|drops?|raindrops|rain|tap",
}
# Each word's axis (x front, y left, z up), and its sign.
_SIDES = {
    **dict.fromkeys(("front", "ahead"), (0, 1)),
    **dict.fromkeys(("behind", "back", "rear"), (0, -1)),
    "left": (1, 1),
    "right": (1, -1),
    **dict.fromkeys(("above", "overhead", "up"), (2, 1)),
    **dict.fromkeys(("below", "beneath", "under", "down"), (2, -1)),
}
_CIRCLES = r"\b(circl\w+|around|orbit\w*)\b"
_ONWARDS = (
    r"\b(?:moving|moves|going|goes|travelling|flying|flies|drifting|passing|walking|heading|then|later|ends|"
    r"finishing|towards)\b"
)
_ANOTHER = r"\b(?:and|while|with|plus) (?:an?|the|some|another)\b"
_JOINS = (
    r"\b(?:while|with|plus|as well as|and also)\b|[.;]|, and\b(?! ends)",
    r"\band\b(?! (?:to the|above|below|ends|later))",
    rf",(?! {_ONWARDS})",
)  # the surest first
_FILLERS = (
    r"(?<!the )(?<!my )(?<!front )(?<!back )\bright (?=in front|behind|above me)"
    r"|(?<=ends )up\b|\b(?:to hear|listen to)\b"
)


class _UnclearError(Exception):
    pass


def parse(prompt: str) -> tuple[Source, ...]:
    """The known sounds, each with its path, or none if that is unclear. The default place is in front."""
    try:
        return _sources(re.sub(_FILLERS, "", " ".join(prompt.lower().split())))
    except _UnclearError:
        return ()


def sounds_named(prompt: str) -> list[str]:
    return [sound for _, sound in _mentions(prompt.lower())]


def _mentions(text: str) -> list[tuple[int, str]]:
    found = {sound: re.search(rf"\b({pattern})\b", text) for sound, pattern in _SOUNDS.items()}
    return sorted((match.start(), sound) for sound, match in found.items() if match)


def _sources(text: str) -> tuple[Source, ...]:
    mentions = _mentions(text)
    cuts = [_boundary(text, first[0], second[0]) for first, second in pairwise(mentions)]
    clauses = [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    return tuple(Source(sound, _path(clause)) for (_, sound), clause in zip(mentions, clauses, strict=False))


def _boundary(text: str, first: int, second: int) -> int:
    """Where the second sound's clause starts. A first clause that has no place yet takes the next one."""
    between = text[first:second]
    needs_place = not _sides(text[:first])
    for pattern in _JOINS:
        for join in re.finditer(pattern, between):
            before = between[: join.start()]
            if not needs_place or _sides(before) or re.search(_CIRCLES, before) or not _sides(between):
                return first + join.start()
    return second


def _path(clause: str) -> tuple[Place, ...]:
    if any(_sides(part) for part in re.split(_ANOTHER, clause)[:-1]):
        raise _UnclearError  # a second thing has a place of its own
    if re.search(_CIRCLES, clause) and not _sides(clause):
        return circle(FRONT)
    if backwards := re.search(r"^(?:(?!\bfrom\b).)*\bto\b(.+)\bfrom\b(.+)", clause):
        parts = [backwards[2], backwards[1]]
    elif re.search(rf"\bfrom\b|\b(?:{'|'.join(_SIDES)}) to (?!(?:my|the) )", clause):
        parts = re.split(r"(?<!and )\bto\b", clause)
    else:
        parts = re.split(_ONWARDS, clause)
    places = [_place(part) for part in parts if _sides(part)]
    if len(places) > 1 and places[0] != places[-1]:
        return move(places[0], places[-1])
    return (places[0] if places else FRONT,)


def _sides(text: str) -> set[tuple[int, int]]:
    return {_SIDES[word] for word in re.findall(r"[a-z]+", text) if word in _SIDES}


def _place(text: str) -> Place:
    signs = dict(_sides(text))
    if len(signs) < len(_sides(text)):
        raise _UnclearError  # opposite sides
    x, y, z = (signs.get(axis, 0) for axis in range(3))
    return (0.0, 90.0 * z) if x == y == 0 else (float(np.degrees(np.arctan2(y, x))), RAISED * z)
