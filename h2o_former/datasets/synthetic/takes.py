"""A take: clips joined by pauses, and their geometry as the head camera sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from h2o_former.datasets.synthetic.hands import arm_nodes
from h2o_former.datasets.synthetic.motions import HEAD, Stage, action_motion, object_of
from h2o_former.datasets.synthetic.objects import BOXES
from h2o_former.datasets.synthetic.poses import POSITION, axes, moved, through
from h2o_former.datasets.synthetic.subjects import Subject
from h2o_former.structures.skeleton import LEFT, OBJECT, RIGHT

# Which slots leave the view in each pause of a take.
_PAUSES: tuple[list[int], ...] = ([LEFT, RIGHT, OBJECT], [RIGHT], [], [LEFT], [], [])
CLIPS_PER_TAKE = len(_PAUSES)
_SETTLED = 0.3
_TO_LAP = (0, -0.45, -0.15)
# Rows are a camera's axes (right, down, forward) in the frame of the head's pose.
_CAMERA_AXES = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


@dataclass(frozen=True)
class Take:
    """One recording's motion.

    Attributes:
        subject: Who acts.
        clips: Each one's action and frame numbers.
        objects: For each frame, the object's name, or None in an empty scene.
        arms: (T, 2, 24, 3), the joints and forearm nodes in the camera's frame.
        object_to_camera: (T, 4, 4).
        camera_to_world: (T, 4, 4).
    """

    subject: Subject
    clips: list[tuple[int, range]]
    objects: list[str | None]
    arms: np.ndarray
    object_to_camera: np.ndarray
    camera_to_world: np.ndarray


def _matrices(axis_rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    matrices = np.tile(np.eye(4), (len(positions), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = axis_rows.swapaxes(1, 2), positions
    return matrices


def _pause(
    ends: list[np.ndarray], stages: list[Stage], leaving: list[int], frames: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From one clip's last poses to rest, and on to the next one's first. The object changes midway.

    Returns the motion and, for each frame, whose object it is (0 or 1) and whether all is at rest.
    """
    time = np.arange(1, frames + 1) / (frames + 1)
    half = (time > 0.5).astype(int)
    head = (ends[0][HEAD] + ends[1][HEAD]) / 2
    rests = np.array([[stages[0].left_rest, stages[0].right_rest, stage.standing, head] for stage in stages])
    rests[:, leaving] = moved(rests[:, leaving], _TO_LAP)
    keys = {0: ends[0][None], _SETTLED: rests[half], 1 - _SETTLED: rests[half], 1: ends[1][None]}
    return through(time, keys), half, np.minimum(time, 1 - time) >= _SETTLED


def draw_take(
    actions: Sequence[int], subject: Subject, clip_frames: tuple[int, int], rng: np.random.Generator
) -> Take:
    """A clip of each of up to CLIPS_PER_TAKE actions, each followed by a pause a quarter as long."""
    lengths = rng.integers(*clip_frames, size=len(actions), endpoint=True).tolist()
    motions = [action_motion(action, subject, n, rng) for action, n in zip(actions, lengths, strict=True)]
    parts, clips = [], []
    objects: list[str | None] = []
    for index, pause in enumerate(rng.permutation(len(actions))):
        following = (index + 1) % len(actions)
        names = [object_of(actions[index]), object_of(actions[following])]
        ends = [motions[index][-1], motions[following][0]]
        stages = [Stage(BOXES[name], subject, 1, rng) for name in names]
        between, half, resting = _pause(ends, stages, _PAUSES[pause], max(2, lengths[index] // 4))
        empty = resting & (OBJECT in _PAUSES[pause])
        shown = [None if gone else names[which] for which, gone in zip(half, empty, strict=True)]
        clips.append((actions[index], range(len(objects), len(objects) + lengths[index])))
        parts += [motions[index], between]
        objects += [names[0]] * lengths[index] + shown

    poses = np.concatenate(parts)
    camera_to_world = _matrices(_CAMERA_AXES @ axes(poses[:, HEAD]), poses[:, HEAD, POSITION])
    standing = np.array([BOXES[name].standing if name else np.eye(3) for name in objects])
    object_to_world = _matrices(standing @ axes(poses[:, OBJECT]), poses[:, OBJECT, POSITION])
    arms = arm_nodes(poses[:, :OBJECT], subject.hand_scale, subject.cuff)
    arms = (arms - camera_to_world[:, None, None, :3, 3]) @ camera_to_world[:, None, :3, :3]
    return Take(
        subject, clips, objects, arms, np.linalg.inv(camera_to_world) @ object_to_world, camera_to_world
    )
