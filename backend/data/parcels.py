"""The post room: a generated task whose label needs a picture, a note and a table together.

The pictures are real MNIST digits. The notes, the measurements and the rule that pairs them are generated.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from backend.data.mnist import load_mnist

Rule = Literal["routes", "crossed"]
CLASSES = {
    "routes": ("Bike", "Van", "Air", "Rail", "Cold chain"),
    "crossed": ("Desk A", "Desk B"),
}
MEASURES = ("kg", "length", "width", "height", "value")
HEAVY_KG = 5.0

_PERISHABLE = (
    "fresh salmon", "live oysters", "raw chicken", "ice cream", "soft cheese", "frozen peas",
    "ripe strawberries", "lamb chops", "yoghurt", "fresh milk", "king prawns", "cream cakes", "pork sausages",
    "butter", "sushi", "cut tulips", "insulin", "blood samples", "minced beef", "lemon sorbet",
)  # fmt: skip
_DURABLE = (
    "used books", "wool socks", "printer paper", "garden tools", "toy bricks", "phone cables", "coffee mugs",
    "bicycle parts", "picture frames", "running shoes", "fishing hooks", "cheese knives", "ice skates",
    "cookery books", "cake tins", "bath towels", "board games", "steel screws", "vinyl records", "candles",
)  # fmt: skip
_NOTES = (
    "Contains {}.", "A gift of {} for Grandma.", "Your order of {}.", "Inside: {}. Ring twice.",
    "Returning the {}, sorry.", "More {} for the shop.",
)  # fmt: skip
_EMPTY_NOTES = 0.05
_digits = lru_cache(maxsize=1)(load_mnist)


@dataclass(frozen=True, eq=False)
class Parcels:
    """The first 3 fifths are for training, then 1 for validation and 1 for the test."""

    pictures: np.ndarray  # (rows, 28, 28) uint8: the zone, in handwriting
    notes: list[str | None]
    measures: np.ndarray  # (rows, 5), as in MEASURES; lengths in cm
    labels: np.ndarray  # (rows,)
    classes: tuple[str, ...]
    split: tuple[np.ndarray, ...]  # the training, validation and test rows


def make_parcels(rows: int, seed: int, rule: Rule = "routes") -> Parcels:
    """Zones 0 to 4 are near and 5 to 9 far. A parcel is heavy above 5 kg. Size and value add nothing.

    routes:  perishable goods take the cold chain. Others go by bike (near, light), van (near, heavy),
             air (far, light) or rail (far, heavy). At best, one modality alone is right in 2 of 5 cases.
    crossed: desk B takes a parcel that is far or heavy, but not both. One modality alone says nothing.

    Whatever the seed, a handwritten digit appears in only one of the three parts.
    """
    rng = np.random.default_rng(seed)
    far, heavy = rng.random((2, rows)) < 0.5
    perishable = rng.random(rows) < 0.2
    split = np.split(np.arange(rows), [rows * 3 // 5, rows * 4 // 5])

    images, digits = _digits()
    pools = np.array([0, 0, 0, 1, 2])[np.arange(len(digits)) % 5]
    chosen = np.empty(rows, dtype=int)
    for part, members in enumerate(split):
        for side in (False, True):
            pool = rng.permutation(np.flatnonzero((pools == part) & ((digits >= 5) == side)))
            wanted = members[far[members] == side]
            chosen[wanted] = np.resize(pool, len(wanted))

    goods = np.where(perishable, rng.choice(_PERISHABLE, rows), rng.choice(_DURABLE, rows))
    empty = (rng.random(rows) < _EMPTY_NOTES) & ~perishable  # Senders always declare what can spoil.
    forms = rng.choice(_NOTES, rows)
    notes = [
        None if gap else str(form).format(item) for gap, form, item in zip(empty, forms, goods, strict=True)
    ]

    kg = HEAVY_KG * np.exp(np.where(heavy, 1, -1) * (0.05 + np.abs(rng.normal(0, 0.7, rows))))
    sides = np.sort(22 * kg[:, None] ** (1 / 6) * rng.lognormal(0, 0.35, (rows, 3)))[:, ::-1]
    measures = np.column_stack([kg.round(1), sides.round(), rng.lognormal(3.5, 0.8, rows).round()])
    labels = np.where(perishable, 4, 2 * far + heavy) if rule == "routes" else far ^ heavy
    return Parcels(images[chosen], notes, measures, labels.astype(np.int64), CLASSES[rule], tuple(split))
