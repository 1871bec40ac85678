"""Poses that can be blended. The world has x right, y away from the subject, z up, the table at z = 0.

A pose is (..., 4, 3): a position, its y axis, its z axis, and a hand's curl of thumb, index and
other fingers. The axes are made orthonormal only when used, so a weighted mean of poses is a pose.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

POSITION, FORWARD, UP, CURL = range(4)


def pose(
    position: ArrayLike,
    forward: ArrayLike = (0, 1, 0),
    up: ArrayLike = (0, 0, 1),
    curl: ArrayLike = (0, 0, 0),
) -> np.ndarray:
    return np.array([position, forward, up, curl], dtype=float)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def axes(poses: np.ndarray) -> np.ndarray:
    """(..., 3, 3), whose rows are the x, y and z axes."""
    y = unit(poses[..., FORWARD, :])
    x = unit(np.cross(y, poses[..., UP, :]))
    return np.stack([x, y, np.cross(x, y)], axis=-2)


def to_world(points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Points (..., P, 3) given in the frames of `poses`."""
    return points @ axes(poses) + poses[..., None, POSITION, :]


def attached(local: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """The world pose of `local`, which is given in the frame of `parent`."""
    placed = local[..., :CURL, :] @ axes(parent)
    placed[..., POSITION, :] += parent[..., POSITION, :]
    curl = np.broadcast_to(local[..., CURL:, :], placed[..., :1, :].shape)
    return np.concatenate([placed, curl], axis=-2)


def moved(start: np.ndarray, shift: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """Poses shifted, and turned about their own position by a rotation vector."""
    turned = start[..., FORWARD:CURL, :] @ Rotation.from_rotvec(turn).as_matrix().swapaxes(-1, -2)
    result = np.broadcast_to(start, (*turned.shape[:-2], 4, 3)).copy()
    result[..., FORWARD:CURL, :] = turned
    result[..., POSITION, :] += shift
    return result


def mirrored(start: np.ndarray) -> np.ndarray:
    """A right hand's pose as the left hand's."""
    return start * pose((-1, 1, 1), (-1, 1, 1), (-1, 1, 1), (1, 1, 1))


def through(time: np.ndarray, keys: dict[float, np.ndarray]) -> np.ndarray:
    """(T, ...): eases from key to key. A key is one pose, or a pose for each time."""
    steps = np.interp(time, list(keys), range(len(keys)))
    result, *others = keys.values()
    for index, key in enumerate(others):
        part = (steps - index).clip(0, 1)
        weight = (part * part * (3 - 2 * part)).reshape(-1, *[1] * (max(key.ndim, 3) - 1))
        result = result + weight * (key - result)
    return result
