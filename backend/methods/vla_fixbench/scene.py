"""The tabletop: its sizes in metres, its MuJoCo model, and the geometry of its camera.

x points to the camera's right, y away from it, and z up.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Block = Literal["red", "blue"]
BLOCKS: tuple[Block, ...] = ("red", "blue")
BLOCK_HALF, PLATE_RADIUS = 0.02, 0.04
OPENING = 0.042  # of each finger, from the middle
HOME = (0.0, 0.12, 0.12)  # of the point between the fingertips
LOWEST, HIGHEST = (-0.22, -0.17, 0.016), (0.22, 0.17, 0.2)
FRAME_SECONDS, POSES_PER_FRAME, STEPS_PER_POSE = 0.25, 4, 12

SIDE, FIELD_OF_VIEW = 128, 40.0  # pixels, degrees
EYE, LOOKS_AT = np.array([0.0, -0.52, 0.44]), np.array([0.0, 0.0, 0.05])
TABLE, PLATE = (205, 203, 198), (30, 160, 90)

# A pose is MuJoCo's qpos: the gripper's x, y, z, two finger openings, then each block's place and quaternion.
POSE_SIZE = 19


class Box(NamedTuple):
    half: tuple[float, float, float]
    offset: tuple[float, float, float]  # of its centre, in its body
    colour: tuple[int, int, int]


_FINGER = (0.005, 0.011, 0.03)
PALM = Box((0.054, 0.015, 0.009), (0, 0, 0.054), (240, 190, 30))
WRIST = Box((0.012, 0.012, 0.12), (0, 0, 0.183), (120, 125, 135))
FINGERS = tuple(Box(_FINGER, (side * _FINGER[0], 0, 0.015), (70, 74, 84)) for side in (-1, 1))
CUBES = tuple(Box((BLOCK_HALF,) * 3, (0, 0, 0), colour) for colour in ((215, 50, 45), (40, 90, 220)))
BOXES = (*CUBES, *FINGERS, PALM, WRIST)

_FORWARD = (LOOKS_AT - EYE) / np.linalg.norm(LOOKS_AT - EYE)
_RIGHT = np.array([1.0, 0.0, 0.0])
_AXES = np.stack([_RIGHT, np.cross(_FORWARD, _RIGHT), _FORWARD])  # right, down, ahead
_FOCAL = SIDE / 2 / np.tan(np.radians(FIELD_OF_VIEW / 2))


def project(points: ArrayLike) -> np.ndarray:
    """Points (..., 3) to pixels (..., 2), as column and row."""
    seen = (np.asarray(points) - EYE) @ _AXES.T
    return np.asarray((SIDE - 1) / 2 + _FOCAL * seen[..., :2] / seen[..., 2:])


def unproject(pixel: ArrayLike, height: float) -> np.ndarray:
    """The x and y at which the ray through a pixel (2,) meets the plane z = height."""
    ray = np.append((np.asarray(pixel) - (SIDE - 1) / 2) / _FOCAL, 1) @ _AXES
    return np.asarray((EYE + ray * (height - EYE[2]) / ray[2])[:2])


def _numbers(values: ArrayLike) -> str:
    return " ".join(f"{value:.6g}" for value in np.asarray(values, dtype=float))


def _rgba(colour: tuple[int, int, int]) -> str:
    return f'rgba="{_numbers(np.array(colour) / 255)} 1"'


def _geom(name: str, box: Box, mass: float) -> str:
    place = f'size="{_numbers(box.half)}" pos="{_numbers(box.offset)}"'
    return f'<geom name="{name}" type="box" {place} mass="{mass}" {_rgba(box.colour)}/>'


def model_xml() -> str:
    """A gantry with two fingers, two free blocks, and a plate that is a mark on the table."""
    fingers = "".join(
        f'<body name="{name}_finger" gravcomp="1">'
        f'<joint name="{name}" type="slide" axis="{side} 0 0" armature="0.2"/>'
        f"{_geom(name, box, 0.05)}</body>"
        for name, side, box in zip(("left", "right"), (-1, 1), FINGERS, strict=True)
    )
    blocks = "".join(
        f"<body><freejoint/>{_geom(name, box, 0.05)}</body>" for name, box in zip(BLOCKS, CUBES, strict=True)
    )
    gantry = "".join(f'<position joint="{axis}" kp="4000" kv="100" forcerange="-80 80"/>' for axis in "xyz")
    return f"""<mujoco>
      <option timestep="{FRAME_SECONDS / POSES_PER_FRAME / STEPS_PER_POSE}" integrator="implicitfast"/>
      <visual>
        <global offwidth="{SIDE}" offheight="{SIDE}"/><quality offsamples="0" shadowsize="0" numquads="1"/>
        <headlight ambient=".6 .6 .6" diffuse=".15 .15 .15" specular="0 0 0"/>
      </visual>
      <default><geom solref="0.012 1" solimp="0.95 0.99 0.001"/></default>
      <worldbody>
        <light directional="true" dir="0 0 -1" diffuse=".3 .3 .3" specular="0 0 0" castshadow="false"/>
        <camera pos="{_numbers(EYE)}" xyaxes="1 0 0 {_numbers(-_AXES[1])}" fovy="{FIELD_OF_VIEW}"/>
        <geom type="plane" size="2 2 4" {_rgba(TABLE)}/>
        <body mocap="true">
          <geom type="cylinder" size="{PLATE_RADIUS} 0.001" contype="0" conaffinity="0" {_rgba(PLATE)}/>
        </body>
        <body gravcomp="1">
          <joint name="x" type="slide" axis="1 0 0"/>
          <joint name="y" type="slide" axis="0 1 0"/>
          <joint name="z" type="slide" axis="0 0 1"/>
          {_geom("palm", PALM, 0.4)}{_geom("wrist", WRIST, 0.1)}{fingers}
        </body>
        {blocks}
      </worldbody>
      <contact><exclude body1="left_finger" body2="right_finger"/></contact>
      <actuator>
        {gantry}<position joint="left" kp="400" kv="16"/><position joint="right" kp="400" kv="16"/>
      </actuator>
    </mujoco>"""
