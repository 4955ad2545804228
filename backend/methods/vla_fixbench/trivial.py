"""The two judges that any other must beat."""

import zlib

import numpy as np

from backend.methods.vla_fixbench.diagnosis import SUBTASKS, Clip, Diagnosis, Repair


class NeverIntervene:
    def diagnose(self, clip: Clip) -> Diagnosis:
        return Diagnosis()


class AlwaysIntervene:
    """Calls every run a level-2 miss. It stops anywhere, goes back 1 to 4 frames and moves on all axes."""

    def diagnose(self, clip: Clip) -> Diagnosis:
        if len(clip) < 2:
            return Diagnosis("SOE", 2)
        chance = np.random.default_rng([len(clip), zlib.crc32(np.rint(100 * clip.readings).astype(int))])
        stop = len(clip) - 1 if clip.live else int(chance.integers(1, len(clip)))
        x, y, z = chance.choice([-2, -1, 1, 2], 3).tolist()
        repair = Repair(stop, max(stop - int(chance.integers(1, 5)), 0), (x, y, z))
        return Diagnosis("SOE", 2, (False,) * len(SUBTASKS), repair)
