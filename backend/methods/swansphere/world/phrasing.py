"""Scenes with a prompt that describes them. Some sentence patterns are kept out of training."""

from collections.abc import Sequence
from typing import Literal, TypeVar

import numpy as np

from backend.methods.swansphere.world.scenes import (
    FRONT,
    RAISED,
    Place,
    Scene,
    Source,
    circle,
    keep_apart,
    move,
    random_sounds,
)
from backend.methods.swansphere.world.words import LOWERED_WORDS, NAMES, PLACES, RAISED_WORDS

Split = Literal["train", "validation", "test"]
Item = TypeVar("Item")
_PLACE_WEIGHTS = np.array([3, 3, 3, 3, 1, 1, 1, 1, 1.3, 0.9])

# {sound} is a name; {at} and {at2} say "there"; {from} and {to} name places; {moving} is a verb.
_PATTERNS: dict[str, dict[Split, tuple[str, ...]]] = {
    "still": {
        "train": ("{sound} {at}", "{sound} {at}", "{sound} is {at}", "{at}, {sound}", "{sound}, {at}",
                  "there is {sound} {at}", "{at} there is {sound}", "{sound} that stays {at}",
                  "{sound} coming from {from}", "{sound} from {from}", "{sound} can be heard {at}"),
        "validation": ("{sound} located {at}", "{at} sits {sound}"),
        "test": ("{sound} placed somewhere {at}", "{at} we notice {sound}", "{sound} reaches me from {from}"),
    },
    "moving": {
        "train": ("{sound} {at}, {moving} {at2}", "{sound} {at}, {moving} to {to}",
                  "{sound} {moving} from {from} to {to}", "{sound} {moving} from {from} to {to}",
                  "{sound} moves from {from} to {to}", "{sound} {at}, then {at2}",
                  "{sound} starts {at} and ends {at2}", "{sound} from {from} to {to}",
                  "{sound} {at} that goes to {to}", "{sound} {at} {moving} towards {to}",
                  "{sound} {moving} to {to} from {from}", "from {from} to {to}, {sound}",
                  "{sound} first {at} and later {at2}"),
        "validation": ("{sound} wanders from {from} to {to}", "{sound} begins {at}, finishing {at2}"),
        "test": ("{sound} glides from {from} over to {to}", "{sound} {at}, slowly heading to {to}",
                 "{sound} is {at} at first, and ends up {at2}"),
    },
    "circling": {
        "train": ("{sound} circling me", "{sound} circling around me", "{sound} {moving} around me",
                  "{sound} goes around my head", "{sound} {moving} in a circle", "{sound} circles around"),
        "validation": ("{sound} spinning around me",),
        "test": ("{sound} making a circle around me",),
    },
    "one": {
        "train": ("{}", "{}", "{}", "{}", "{}.", "{}.", "i hear {}", "you hear {}.", "play {}", "generate {}",
                  "in a park, {}", "{}, outdoors", "i want to hear {}", "make {}, please"),
        "validation": ("{}", "give me {}"),
        "test": ("{}", "{}!", "imagine {}", "listen to {}."),
    },
    "two": {
        "train": ("{} and {}", "{} and {}", "{}, and {}", "{}, {}", "{} while {}", "{} with {}", "{}. {}",
                  "{}; {}"),
        "validation": ("{} as well as {}", "{} and {}"),
        "test": ("{}, together with {}", "{}, plus {}", "{} and also {}"),
    },
}  # fmt: skip
_MOVING = ("moving", "moving", "going", "travelling", "flying", "drifting", "passing", "walking")


def prompted_scene(rng: np.random.Generator, split: Split) -> tuple[Scene, str]:
    """Outside training, every clause has a pattern of that split alone, and any two sounds may meet."""
    sounds = random_sounds(rng, held_out_pairs=split != "train")
    while True:
        sources, clauses = zip(
            *(_clause(sound, rng, split, len(sounds) == 1) for sound in sounds), strict=True
        )
        if keep_apart(sources):
            break
    text = _pick(rng, _PATTERNS["two"][split]).format(*clauses) if len(clauses) > 1 else clauses[0]
    return Scene(sources, seed=int(rng.integers(2**31))), _pick(rng, _PATTERNS["one"][split]).format(text)


def _clause(sound: str, rng: np.random.Generator, split: Split, alone: bool) -> tuple[Source, str]:
    words = {"sound": _pick(rng, NAMES[sound]), "moving": _pick(rng, _MOVING)}
    start, end = (list(PLACES)[index] for index in _two_places(rng))
    words |= {"at": _pick(rng, PLACES[start][0]), "from": _pick(rng, PLACES[start][1])}
    words |= {"at2": _pick(rng, PLACES[end][0]), "to": _pick(rng, PLACES[end][1])}
    chance = rng.random()
    if chance < 0.03 and alone and split == "train":
        return Source(sound, (FRONT,)), words["sound"]
    if chance < 0.07:
        return Source(sound, circle(FRONT)), _pick(rng, _PATTERNS["circling"][split]).format(**words)
    if chance < (0.55 if alone else 0.3):
        return Source(sound, move(start, end)), _pick(rng, _PATTERNS["moving"][split]).format(**words)
    pattern = _pick(rng, _PATTERNS["still"][split])
    place: Place = start
    if start[1] == 0 and "{at}" in pattern and rng.random() < 0.2:
        raised = rng.random() < 0.6
        place = (start[0], RAISED if raised else -RAISED)
        words["at"] = _pick(rng, RAISED_WORDS if raised else LOWERED_WORDS).format(words["at"])
    return Source(sound, (place,)), pattern.format(**words)


def _two_places(rng: np.random.Generator) -> list[int]:
    return rng.choice(len(PLACES), 2, replace=False, p=_PLACE_WEIGHTS / _PLACE_WEIGHTS.sum()).tolist()


def _pick(rng: np.random.Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]
