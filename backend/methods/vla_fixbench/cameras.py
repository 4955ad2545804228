"""Pictures of the world: MuJoCo's renderer on OSMesa, or our own drawing from the same viewpoint."""

import os
import subprocess
import sys
from functools import cache
from itertools import product
from typing import Literal

import mujoco
import numpy as np
from PIL import Image, ImageDraw

from backend.errors import MissingDependencyError
from backend.methods.vla_fixbench import scene
from backend.methods.vla_fixbench.world import World

Views = Literal["auto", "osmesa", "drawn"]
NO_OSMESA = "OSMesa does not load. On Debian or Ubuntu, run: sudo apt-get install libosmesa6."
_PROBE = """
import mujoco, mujoco.osmesa
(gl := mujoco.osmesa.GLContext(8, 8)).make_current()
model = mujoco.MjModel.from_xml_string('<mujoco><visual><quality shadowsize="0"/></visual></mujoco>')
mujoco.MjrContext(model, 50).free()
gl.free()
"""

_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_NORMALS = np.concatenate([-np.eye(3), np.eye(3)])
_FACES = np.array([[0, 1, 3, 2], [0, 1, 5, 4], [0, 2, 6, 4], [4, 5, 7, 6], [2, 3, 7, 6], [1, 3, 7, 5]])
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_RIM = scene.PLATE_RADIUS * np.stack([np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES], axis=1)
_FINER = 2  # drawn at this many times the size, since Pillow rounds corners to whole pixels


class DrawnCamera:
    """Flat-shaded boxes, from far to near. It needs no GL."""

    name = "drawn"

    def __init__(self, world: World) -> None:
        self.world = world

    def picture(self) -> np.ndarray:
        image = Image.new("RGB", (_FINER * scene.SIDE,) * 2, scene.TABLE)
        pen = ImageDraw.Draw(image)
        pen.polygon(_pixels(_RIM + np.append(self.world.plate, 0)).ravel().tolist(), scene.PLATE)
        placed = zip(scene.BOXES, *_placements(self.world.pose), strict=True)
        for box, centre, turn in sorted(placed, key=lambda item: -np.linalg.norm(item[1] - scene.EYE)):
            outlines = _pixels(centre + (_CORNERS * box.half) @ turn.T)[_FACES].reshape(6, 8)
            normals = _NORMALS @ turn.T
            for face in np.flatnonzero(normals @ (scene.EYE - centre) > np.tile(box.half, 2)):
                light = 0.72 + 0.28 * max(normals[face, 2], 0)
                pen.polygon(outlines[face].tolist(), tuple(int(light * part) for part in box.colour))
        return np.asarray(image.reduce(_FINER))

    def close(self) -> None:
        """It holds nothing."""


def _pixels(points: np.ndarray) -> np.ndarray:
    return _FINER * (scene.project(points) + 0.5)


def _placements(pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre (6, 3) and rotation (6, 3, 3) of each of `scene.BOXES`."""
    hand, turns = pose[:3], np.tile(np.eye(3).ravel(), (6, 1))
    bodies = np.array([pose[5:8], pose[12:15], hand, hand, hand, hand])
    bodies[2:4, 0] += -pose[3], pose[4]
    mujoco.mju_quat2Mat(turns[0], pose[8:12])
    mujoco.mju_quat2Mat(turns[1], pose[15:19])
    return bodies + [box.offset for box in scene.BOXES], turns.reshape(6, 3, 3)


class MesaCamera:
    """MuJoCo's own renderer, in software. Use it from one thread."""

    name = "osmesa"

    def __init__(self, world: World) -> None:
        os.environ.setdefault("LP_NUM_THREADS", "0")  # for pictures this small, Mesa's threads only cost time
        from mujoco.osmesa import GLContext

        self.world, self._gl = world, GLContext(scene.SIDE, scene.SIDE)
        self._gl.make_current()
        self._context = mujoco.MjrContext(world.model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene, self._options = mujoco.MjvScene(world.model, 20), mujoco.MjvOption()
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._camera = mujoco.MjvCamera()
        self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0

    def picture(self) -> np.ndarray:
        model, data, everything = self.world.model, self.world.data, mujoco.mjtCatBit.mjCAT_ALL
        for place in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            place(model, data)
        self._gl.make_current()
        mujoco.mjv_updateScene(model, data, self._options, None, self._camera, everything, self._scene)
        whole = mujoco.MjrRect(0, 0, scene.SIDE, scene.SIDE)
        pixels = np.empty((scene.SIDE, scene.SIDE, 3), np.uint8)
        mujoco.mjr_render(whole, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, whole, self._context)
        return pixels[::-1].copy()

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()


@cache
def has_osmesa() -> bool:
    """Tried in a subprocess, since a broken GL can end the process that loads it."""
    try:
        trial = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, timeout=120)
    except subprocess.TimeoutExpired:
        return False
    return trial.returncode == 0


def open_camera(world: World, views: Views) -> DrawnCamera | MesaCamera:
    if views != "drawn" and has_osmesa():
        return MesaCamera(world)
    if views == "osmesa":
        raise MissingDependencyError(f"{NO_OSMESA} Or choose the drawn views.")
    return DrawnCamera(world)
