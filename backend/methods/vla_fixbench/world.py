"""The physics: MuJoCo with real contact, and an exact snapshot and restore."""

import mujoco
import numpy as np

from backend.methods.vla_fixbench import scene

_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
_SPREAD, _APART, _MOST_YAW = np.array([0.14, 0.09]), 0.115, 0.2


def layout(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The first pose (19,) and the plate's place (2,)."""
    generator = np.random.default_rng([seed, 0])
    while True:
        places = generator.uniform(-_SPREAD, _SPREAD, (3, 2))
        if np.linalg.norm(places - np.roll(places, 1, axis=0), axis=1).min() > _APART:
            break
    pose = [*scene.HOME, scene.OPENING, scene.OPENING]
    for place, yaw in zip(places[:2], generator.uniform(-_MOST_YAW, _MOST_YAW, 2), strict=True):
        pose += [*place, scene.BLOCK_HALF, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]
    return np.array(pose), places[2]


class World:
    def __init__(self) -> None:
        self.model = mujoco.MjModel.from_xml_string(scene.model_xml())
        self.data = mujoco.MjData(self.model)

    @property
    def pose(self) -> np.ndarray:
        return np.array(self.data.qpos)

    @property
    def plate(self) -> np.ndarray:
        return np.array(self.data.mocap_pos[0, :2])

    def reset(self, seed: int) -> None:
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:], self.data.mocap_pos[0, :2] = layout(seed)
        self.data.ctrl[:] = self.data.qpos[:5]

    def snapshot(self) -> np.ndarray:
        state = np.empty(mujoco.mj_stateSize(self.model, _STATE))
        mujoco.mj_getState(self.model, self.data, state, _STATE)
        return state

    def restore(self, state: np.ndarray) -> None:
        mujoco.mj_setState(self.model, self.data, state, _STATE)

    def drive(self, goal: np.ndarray, opening: float) -> np.ndarray:
        """One frame of motion towards a goal (3,). Returns the poses on the way, (POSES_PER_FRAME, 19)."""
        start, goal = self.pose[:3], np.clip(goal, scene.LOWEST, scene.HIGHEST)
        self.data.ctrl[3:] = opening
        poses = []
        for index in range(scene.POSES_PER_FRAME):
            self.data.ctrl[:3] = start + (goal - start) * min(1, (index + 1) / 2)  # the second half settles
            mujoco.mj_step(self.model, self.data, scene.STEPS_PER_POSE)
            poses.append(self.pose)
        return np.array(poses)

    def holds(self, block: scene.Block) -> bool:
        """Whether both fingers touched the block in the last step."""
        own = self.model.geom(block).id
        touching = {a + b - own for a, b in self.data.contact.geom.tolist() if own in (a, b)}
        return {self.model.geom("left").id, self.model.geom("right").id} <= touching
