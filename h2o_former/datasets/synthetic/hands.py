"""An articulated hand and its forearm. In its own frame, fingers point along y and its back faces z."""

import numpy as np

from h2o_former.datasets.synthetic.poses import CURL, FORWARD, to_world, unit
from h2o_former.structures.skeleton import HAND_BONES

# A right hand in metres, thumb first, about the point of the palm that touches what it holds.
_WRIST = np.array([0, -0.075, 0.016])
_KNUCKLES = _WRIST + np.array(
    [[-24, 28, -10], [-25, 86, 0], [-3, 92, 3], [17, 85, 0], [35, 75, -5]]
) / 1000  # fmt: skip
_LENGTHS = np.array([[33, 28, 27], [36, 23, 22], [39, 26, 24], [35, 25, 23], [27, 19, 20]]) / 1000
# A finger bends in one plane: from where it points when straight, towards where it closes.
_STRAIGHT = unit(np.array([[-0.62, 0.72, -0.35], [-0.14, 1, 0], [0, 1, 0], [0.12, 1, 0], [0.3, 1, 0]]))
_CLOSING = np.array([[0.55, 0.35, -1], *[[0, 0, -1]] * 4])
_CLOSING = unit(_CLOSING - _STRAIGHT * (_CLOSING * _STRAIGHT).sum(-1, keepdims=True))
_FULL_BEND = np.cumsum([[0.8, 0.5, 0.6], *[[1.1, 1.4, 0.8]] * 4], axis=1)
_SIDES = np.array([[-1, 1, 1], [1, 1, 1]])
_ELBOWS_TOWARDS = _SIDES * (0.45, -0.6, -0.06)
_ARM_M = 0.45

# The flesh is tapered capsules between nodes: 21 joints, the cuff's skin and cloth, and the arm's end.
CAPSULES = np.array([*HAND_BONES, (0, 21), (22, 23)])
SLEEVE = len(CAPSULES) - 1
# Capsules of one limb are shaded as one surface: each finger, the palm with the forearm, the sleeve.
LIMBS = np.array([5 if start == 0 else (start - 1) // 4 for start, _ in CAPSULES[:SLEEVE]] + [6])
RADII = np.array(
    [24, 18, 13, 11, 9, *[13, 10, 8.8, 7.6] * 3, 12, 8.8, 7.8, 6.8, 29, 34, 42]
) / 1000  # fmt: skip


def hand_joints(poses: np.ndarray, scale: float) -> np.ndarray:
    """Left and right poses (T, 2, 4, 3) to joints (T, 2, 21, 3) in the world."""
    bend = (poses[..., CURL, [0, 1, 2, 2, 2], None].clip(0, 1) * _FULL_BEND)[..., None]
    bones = _LENGTHS[..., None] * (np.cos(bend) * _STRAIGHT[:, None] + np.sin(bend) * _CLOSING[:, None])
    fingers = _KNUCKLES[:, None] + np.insert(bones.cumsum(-2), 0, 0, axis=-2)
    joints = np.insert(fingers.reshape(-1, 2, 20, 3), 0, _WRIST, axis=-2)
    return to_world(joints * scale * _SIDES[:, None], poses)


def arm_nodes(poses: np.ndarray, scale: float, cuff: float) -> np.ndarray:
    """(T, 2, 24, 3): the joints, then the forearm's nodes."""
    joints = hand_joints(poses, scale)
    wrists = joints[:, :, 0]
    along = unit(unit(_ELBOWS_TOWARDS - wrists) - 0.25 * unit(poses[:, :, FORWARD]))
    distances = np.array([cuff, cuff, _ARM_M])[:, None]
    return np.concatenate([joints, wrists[:, :, None] + distances * along[:, :, None]], axis=2)
