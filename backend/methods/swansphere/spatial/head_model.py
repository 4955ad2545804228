"""A computed head: a rigid sphere, with a shoulder's echo and an outer ear's colouring."""

import numpy as np
from scipy.special import eval_legendre, spherical_jn, spherical_yn

from backend.methods.swansphere.spatial.ambisonics import unit_vector

RADIUS = 0.0875  # metres
SOUND_SPEED = 343.0
_EAR = unit_vector(95, -5)  # the left one
_HIGHEST_HERTZ = 20_000


def sphere(cosines: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """Rayleigh's pressure on a rigid sphere, relative to the free field at its centre: (directions, bins).

    H = Σₘ (2m + 1)·iᵐ⁻¹·Pₘ(cos γ) / (μ²·hₘ′(μ)), with μ = 2πf·a/c, γ the angle between source and ear,
    and hₘ = jₘ − i·yₘ. It gives the delay and the shadow between the ears.
    """
    mu = 2 * np.pi * np.clip(hertz, 1, _HIGHEST_HERTZ) * RADIUS / SOUND_SPEED
    order = np.arange(int(mu.max()) + 12)[:, None]
    needed = order < mu + 12  # higher terms vanish, and would overflow
    safe = np.where(needed, order, 0)
    slope = spherical_jn(safe, mu, derivative=True) - 1j * spherical_yn(safe, mu, derivative=True)
    terms = needed * (2 * order + 1) * 1j ** (order - 1) / (mu**2 * slope)
    return eval_legendre(order.T, cosines[:, None]) @ terms


def shoulder(directions: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """1 + ρ·e^(−2πi·f·τ): an echo below 3 kHz that comes later, up to 1 ms, the higher the source is."""
    height = (1 + directions[:, 2:]) / 2
    return 1 + 0.3 * height / (1 + (hertz / 2500) ** 4) * np.exp(-2j * np.pi * hertz * 1e-3 * height)


def outer_ear(directions: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """The gain of the directional bands that listeners hear as front, back and height.

    The front gains near 4 kHz, the back gains near 1 kHz and loses its treble, and height gains near 7 kHz
    and moves a notch from 6 to 11 kHz.
    """
    front, up = directions[:, :1], directions[:, 2:]
    octaves = np.log2(np.maximum(hertz, 1))

    def band(centre: np.ndarray | float, width: float) -> np.ndarray:
        return np.exp(-0.5 * ((octaves - np.log2(centre)) / width) ** 2)

    treble = 1 / (1 + (3000 / np.maximum(hertz, 1)) ** 4)
    decibels = front * (3 * band(4000, 0.5) - 2 * band(1100, 0.35) + 2 * treble) + 4 * up * band(7000, 0.35)
    return 10 ** ((decibels - 5 * (1 - up) * band(8200 * 2 ** (0.45 * up), 0.15)) / 20)


def responses(directions: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """The transfer functions (directions, 2, bins) from unit vectors (directions, 3) to the two ears."""
    colour = shoulder(directions, hertz) * outer_ear(directions, hertz)
    return np.stack([sphere(directions @ ear, hertz) * colour for ear in (_EAR, _EAR * [1, -1, 1])], axis=1)
