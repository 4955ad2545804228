"""The words for sounds and places. Prompts are written with them."""

from backend.methods.swansphere.world.scenes import BEHIND, FRONT, LEFT, RIGHT, Place

NAMES = {
    "bell": ("a bell", "a bell ringing", "a ringing bell", "the bell", "bells", "chimes", "a small bell",
             "a chiming bell", "the sound of a bell", "bell"),
    "bird": ("a bird", "a bird singing", "a chirping bird", "the bird", "birds", "birdsong", "a sparrow",
             "birds chirping", "a bird tweeting", "bird"),
    "drum": ("a drum", "a drum beating", "a drummer", "the drum", "drums", "drumming", "a big drum",
             "someone playing the drums", "a drum beat", "drum"),
    "flute": ("a flute", "a flute playing", "a flute melody", "the flute", "flute music", "a whistle",
              "a soft flute", "someone playing the flute", "flutes", "flute"),
    "guitar": ("a guitar", "a guitar playing", "a plucked guitar", "the guitar", "guitar music",
               "a guitarist", "plucked strings", "someone playing the guitar", "an acoustic guitar",
               "guitar"),
    "water": ("water", "dripping water", "water drops", "the water", "a dripping tap", "water dripping",
              "drops of water", "drips", "the sound of water", "raindrops"),
}  # fmt: skip


def _sides(side: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    at = ("on my {}", "on the {}", "to my {}", "to the {}", "on your {}", "at my {}", "on the {} side", "{}")
    nouns = ("my {}", "the {}", "{}", "the {} side", "your {}")
    return tuple(text.format(side) for text in at), tuple(text.format(side) for text in nouns)


def _corner(depth: str, side: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    if depth == "front":
        at = ("in front on the {}", "at the front {}", "ahead and to the {}", "to my front {}", "front {}",
              "in front of me on my {}", "front-{}")  # fmt: skip
        nouns = ("the front {}", "my front {}", "front {}")
    else:
        at = ("behind on the {}", "at the back {}", "behind me and to the {}", "to my back {}", "back {}",
              "behind me on my {}", "at the rear {}")  # fmt: skip
        nouns = ("the back {}", "my back {}", "the rear {}")
    return tuple(text.format(side) for text in at), tuple(text.format(side) for text in nouns)


# For each place: how to say that something is there, and how to name it after "from" or "to".
PLACES: dict[Place, tuple[tuple[str, ...], tuple[str, ...]]] = {
    FRONT: (
        ("in front of me", "in front", "ahead", "ahead of me", "straight ahead", "at the front",
         "in front of you", "right in front of me"),
        ("the front", "front", "in front of me"),
    ),
    LEFT: _sides("left"),
    RIGHT: _sides("right"),
    BEHIND: (
        ("behind me", "behind", "at the back", "at my back", "behind you", "at the rear", "right behind me"),
        ("behind me", "the back", "behind", "back", "the rear"),
    ),
    (45.0, 0.0): _corner("front", "left"),
    (-45.0, 0.0): _corner("front", "right"),
    (135.0, 0.0): _corner("back", "left"),
    (-135.0, 0.0): _corner("back", "right"),
    (0.0, 90.0): (
        ("above me", "above", "overhead", "straight above", "above my head", "up above", "right above me"),
        ("above me", "above", "overhead"),
    ),
    (0.0, -90.0): (
        ("below me", "below", "beneath me", "straight below", "under my feet", "down below", "under me"),
        ("below me", "below", "beneath me"),
    ),
}  # fmt: skip
RAISED_WORDS = ("{} and above", "above me {}", "up {}", "{}, above", "high up {}")
LOWERED_WORDS = ("{} and below", "below me {}", "down {}", "{}, below", "low down {}")
