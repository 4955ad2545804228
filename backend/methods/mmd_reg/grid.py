"""Group points by place in linear time, with a hash table in place of a sort or a tree.

Clouds are C-contiguous float64 arrays of shape (N, 3).
"""

import numpy as np

from backend.methods.mmd_reg.compiled import compiled

# A cell's key is i·A + j·B + k·C modulo 2⁶⁴: all but never shared, and a neighbour's is one addition away.
_A, _B, _C = 0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9
_MIX = 0x2545F4914F6CDD1D
_NEIGHBOURS = (np.indices((3, 3, 3)).reshape(3, 27).T - 1) @ np.array([_A, _B, _C])
_ROOM = 8


def first_of_each(points: np.ndarray) -> np.ndarray:
    """The index of the first copy of each distinct point, in rising order."""
    keys = _bit_keys(np.ascontiguousarray(points, dtype=np.float64).view(np.int64))
    return _number(keys)[1]


def voxel_labels(points: np.ndarray, size: float, origin: np.ndarray) -> tuple[np.ndarray, int]:
    """Each point's cube of side `size`, shape (N,), numbered from 0; and how many cubes are occupied."""
    labels, first, _ = _number(_cell_keys(points, origin, size))
    return labels, len(first)


def voxel_summary(
    points: np.ndarray, weights: np.ndarray, size: float, origin: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """One point per occupied cube of side `size`: its centre of mass, carrying its total weight.

    The first-order terms cancel, so an embedding at scale ℓ changes by only O((size / ℓ)²).
    """
    points = np.ascontiguousarray(points)
    return _centres(points, weights, *voxel_labels(points, size, np.zeros(3) if origin is None else origin))


def crowding(points: np.ndarray, reach: float, origin: np.ndarray) -> np.ndarray:
    """Σⱼ (1 − ‖pᵢ − pⱼ‖² / reach²)₊² over the other points, shape (N,), from a summary of side reach / 2."""
    labels, count = voxel_labels(points, reach / 2, origin)
    centres, masses = _centres(points, np.ones(len(points)), labels, count)
    keys = _cell_keys(centres, origin + reach / 4, reach)  # eight whole voxels to a cell
    return (_kernel_sums((centres - origin) / reach, masses, keys, *_number(keys)) - 1).take(labels)


@compiled
def moments(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean, shape (3,), and covariance, shape (3, 3)."""
    base = points[np.argmax(weights)]  # sums about a point of the cloud keep map coordinates exact
    total = x = y = z = xx = xy = xz = yy = yz = zz = 0.0
    for i in range(len(points)):
        a, u, v, w = weights[i], points[i, 0] - base[0], points[i, 1] - base[1], points[i, 2] - base[2]
        total, x, y, z = total + a, x + a * u, y + a * v, z + a * w
        xx, yy, zz = xx + a * u * u, yy + a * v * v, zz + a * w * w
        xy, xz, yz = xy + a * u * v, xz + a * u * w, yz + a * v * w
    mean, covariance = np.empty(3), np.empty((3, 3))
    sums, products = (x, y, z), (xx, xy, xz, xy, yy, yz, xz, yz, zz)
    for r in range(3):
        mean[r] = base[r] + sums[r] / total
        for c in range(3):
            covariance[r, c] = (products[3 * r + c] - sums[r] * sums[c] / total) / total
    return mean, covariance


@compiled
def distances(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """‖pᵢ − centre‖, shape (N,)."""
    lengths = np.empty(len(points))
    for i in range(len(points)):
        x, y, z = points[i, 0] - centre[0], points[i, 1] - centre[1], points[i, 2] - centre[2]
        lengths[i] = np.sqrt(x * x + y * y + z * z)
    return lengths


@compiled
def _bit_keys(bits: np.ndarray) -> np.ndarray:
    keys = np.empty(len(bits), np.int64)
    for i in range(len(bits)):
        key = 0
        for c in range(3):  # round numbers differ only in their top bits, which a product alone would lose
            value = bits[i, c] if bits[i, c] << 1 else 0  # −0 is 0
            key = (key ^ value ^ (value >> 32 & 0xFFFFFFFF)) * _MIX
            key ^= key >> 29 & 0x7FFFFFFFF
        keys[i] = key
    return keys


@compiled
def _cell_keys(points: np.ndarray, origin: np.ndarray, size: float) -> np.ndarray:
    keys, inverse = np.zeros(len(points), np.int64), 1 / size
    for i in range(len(points)):
        for c, factor in enumerate((_A, _B, _C)):
            # The origin is mid-cell, so that rounding cannot split a flat cloud through it into two layers.
            keys[i] += np.int64(np.rint((points[i, c] - origin[c]) * inverse)) * factor
    return keys


@compiled
def _slot(table: np.ndarray, keys: np.ndarray, key: int) -> int:
    """Where `table` holds the index of a point with this key, or else the free slot for it."""
    mask = len(table) - 1
    slot = (key * _MIX) >> 32 & mask
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@compiled
def _number(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each key's number in order of first appearance, the index of each first appearance, and the table."""
    slots = 2
    while slots < 2 * len(keys):
        slots *= 2
    table = np.full(slots, -1, np.int32)
    labels, first, count = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32), 0
    for i in range(len(keys)):
        slot = _slot(table, keys, keys[i])
        if table[slot] < 0:
            table[slot], first[count], labels[i] = i, i, count
            count += 1
        else:
            labels[i] = labels[table[slot]]
    return labels, first[:count], table


@compiled
def _centres(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    centres, masses = np.zeros((count, 3)), np.zeros(count)
    for i in range(len(points)):
        masses[labels[i]] += weights[i]
        for c in range(3):
            centres[labels[i], c] += weights[i] * points[i, c]
    for label in range(count):
        for c in range(3):
            centres[label, c] /= masses[label]
    return centres, masses


@compiled
def _kernel_sums(
    points: np.ndarray,
    masses: np.ndarray,
    keys: np.ndarray,
    labels: np.ndarray,
    first: np.ndarray,
    table: np.ndarray,
) -> np.ndarray:
    """Σⱼ mⱼ (1 − ‖pᵢ − pⱼ‖²)₊², given the points' cells of side 1. A cell has room for 8 points, as lanes."""
    cells = np.zeros((len(first), 4 * _ROOM), np.float32)  # x, y, z and mass
    filled, lanes = np.zeros(len(first), np.int32), np.empty(len(points), np.int32)
    for i in range(len(points)):
        lanes[i] = lane = min(filled[labels[i]], _ROOM - 1)  # rounding at a face can bring a ninth
        filled[labels[i]] = lane + 1
        for c in range(3):
            cells[labels[i], c * _ROOM + lane] = points[i, c]
        cells[labels[i], 3 * _ROOM + lane] += masses[i]

    totals, near = np.empty((len(first), _ROOM)), np.empty(27, np.int64)
    gathered = np.empty((4, 27 * _ROOM), np.float32)
    x, y, z, m = gathered[0], gathered[1], gathered[2], gathered[3]
    for cell in range(len(first)):
        count = 0
        for offset in _NEIGHBOURS:
            found = table[_slot(table, keys, keys[first[cell]] + offset)]
            near[count] = labels[max(found, 0)]
            count += found >= 0
        for j in range(count):
            other = cells[near[j]]
            for lane in range(_ROOM):
                at = j * _ROOM + lane
                x[at], y[at], z[at] = other[lane], other[_ROOM + lane], other[2 * _ROOM + lane]
                m[at] = other[3 * _ROOM + lane]
        for lane in range(filled[cell]):
            px, py, pz = cells[cell, lane], cells[cell, _ROOM + lane], cells[cell, 2 * _ROOM + lane]
            total = np.float32(0)
            for j in range(count * _ROOM):
                u, v, w = x[j] - px, y[j] - py, z[j] - pz
                inside = np.float32(1) - (u * u + v * v + w * w)
                total += m[j] * inside * (inside + abs(inside))
            totals[cell, lane] = total / 2
    sums = np.empty(len(points))
    for i in range(len(points)):
        sums[i] = totals[labels[i], lanes[i]]
    return sums
