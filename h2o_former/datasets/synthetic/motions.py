"""What hands, object and head do in a clip. A motion is poses (T, 4, 4, 3) of those four."""

from collections.abc import Callable

import numpy as np

from h2o_former.datasets.synthetic.objects import BOXES, Box
from h2o_former.datasets.synthetic.poses import CURL, POSITION, attached, mirrored, moved, pose, through
from h2o_former.datasets.synthetic.subjects import Subject
from h2o_former.structures.labels import H2O_LABELS

HEAD = 3
Tracks = tuple[np.ndarray, np.ndarray, np.ndarray]


class Stage:
    """One random draw of timing, places and grips, for a verb to act on."""

    def __init__(self, box: Box, subject: Subject, frames: int, rng: np.random.Generator) -> None:
        self.box, self.rng = box, rng
        self.time = np.linspace(0, 1, frames) ** rng.uniform(0.75, 1.3)
        self.reach = subject.reach * rng.uniform(0.85, 1.15)
        width, depth, self.half_height = box.half_extent
        spot = (rng.uniform(-0.06, 0.06), rng.uniform(-0.03, 0.05), self.half_height)
        self.standing = moved(pose(spot), turn=(0, 0, rng.uniform(-0.45, 0.45)))
        rest = pose((0.17 + width / 2, -0.05, 0.025), (-0.3, 1, 0.1), (0.35, 0, 1), (0.2, 0.2, 0.25))
        self.left_rest, self.right_rest = mirrored(self.varied(rest, 0.02)), self.varied(rest, 0.02)
        # Grips are in the object's frame. Fingers close round a narrow box, and lie along a deep one.
        curl = np.interp(depth, (0.02, 0.06), (0.55, 0.3))
        side = pose(
            (width + 0.012, min(depth - 0.04, 0), 0.25 * self.half_height),
            (-0.15, 1, 0),
            (1, 0, 0.3),
            (0.6, curl, curl),
        )
        if box.lies_flat:
            side = pose((width + 0.012, -0.06, 0), (-0.35, 1, 0), (1, 0, -0.45), (0.6, 0.25, 0.3))
        self.left_grip, self.right_grip = mirrored(self.varied(side, 0.003)), self.varied(side, 0.003)
        self.top_grip = pose((0.035, -0.02, self.half_height + 0.04), (-0.8, 0.6, 0), curl=(0.6, 0.45, 0.5))

    def varied(self, start: np.ndarray, metres: float) -> np.ndarray:
        result = moved(start, self.rng.normal(0, metres, 3) * (1, 1, 0.3), self.rng.normal(0, 0.08, 3))
        result[CURL] += self.rng.normal(0, 0.05, 3)
        return result

    def lifted(self, shift: tuple[float, float, float], turn: tuple[float, float, float]) -> np.ndarray:
        return self.varied(moved(self.standing, self.reach * np.array(shift), turn), 0.008)

    def wave(self, cycles: float, amplitude: tuple[float, float, float]) -> np.ndarray:
        """(T, 3), to and fro."""
        phase = self.time * cycles * self.rng.uniform(0.85, 1.15) + self.rng.random()
        return np.sin(2 * np.pi * phase)[:, None] * amplitude * self.reach


def _grab(s: Stage) -> Tracks:
    box = through(s.time, {0.48: s.standing, 1: s.lifted((0.03, -0.05, 0.1), (0.2, 0, 0))})
    right = through(s.time, {0: moved(s.right_rest, (0.03, -0.02, 0)), 0.45: attached(s.right_grip, box)})
    left = attached(s.left_grip, box) if s.box.lies_flat else s.left_rest
    return through(s.time, {0: s.left_rest, 0.45: left}), right, box


def _open(s: Stage) -> Tracks:
    box = s.lifted((-0.01, -0.02, 0.01), (0.15, 0, 0))
    twisting = attached(moved(s.top_grip, turn=s.wave(3, (0, 0, 0.4))), box)
    aside = moved(attached(s.top_grip, box), np.array([0.16, 0, 0.02]) * s.reach, (0, 0.7, -0.4))
    return attached(s.left_grip, box), through(s.time, {0.4: twisting, 1: aside}), box


def _take_out(s: Stage) -> Tracks:
    box = s.lifted((-0.04, -0.01, 0.025), (0.1, 0.75, 0))
    inside = pose((0.01, -0.02, s.half_height + 0.04), (-0.3, 0.5, -0.8), (0.8, 0, 0.3), (0.5, 0.3, 0.55))
    outside = attached(moved(inside, (0, 0, 0.07 * s.reach)), box)
    keys = {0: outside, 0.22: attached(inside, box), 0.5: outside, 0.95: moved(s.right_rest, (0, 0, 0.01))}
    return attached(s.left_grip, box), through(s.time, keys), box


def _pour(s: Stage) -> Tracks:
    upright, tipped = s.lifted((0.08, 0, 0.04), (0, -0.2, 0)), s.lifted((0.04, 0, 0.09), (0, -1.6, 0))
    box = through(s.time, {0: upright, 0.4: tipped, 0.7: tipped, 1.1: upright})
    return s.left_rest, attached(s.right_grip, box), box


def _apply(s: Stage) -> Tracks:
    left = s.varied(pose((-0.04, -0.1, 0.11), (0.7, 0.7, 0.1), curl=(0.1, 0.08, 0.08)), 0.015)
    across = pose((0, -0.01, 0.04), (-1, 0.2, 0), curl=(0.1, 0.15, 0.15))
    rubbing = moved(across, s.wave(2, (0.01, 0.05, 0)), s.wave(2, (0, 0, 0.15)))
    return left, attached(rubbing, left), moved(s.standing, (0, 0.1, 0))


def _read(s: Stage) -> Tracks:
    facing = (0.65 if s.box.lies_flat else -0.7, 0, 0)
    raised = s.lifted((0, -0.04, 0.16 - s.half_height), facing)
    box = moved(raised, s.wave(1, (0.015, 0, 0.01)), s.wave(1, (0, 0, 0.15)))
    return attached(s.left_grip, box), attached(s.right_grip, box), box


def _spray(s: Stage) -> Tracks:
    box = moved(
        s.lifted((0.05, 0.02, 0.09), (-0.25, 0, 0.2)), s.wave(1.4, (0.07, 0, 0)), s.wave(1, (0, 0, 0.2))
    )
    right = attached(moved(s.right_grip, (0, 0, 0.03)), box)
    right[:, CURL] += s.wave(3, (0, 0.25, 0))
    return s.left_rest, right, box


def _squeeze(s: Stage) -> Tracks:
    box = moved(
        s.lifted((0.06, -0.02, 0.08), (0, -2.2, 0)), s.wave(2, (0.01, 0, 0.025)), s.wave(2, (0, 0.1, 0))
    )
    right = attached(s.right_grip, box)
    right[:, CURL] += s.wave(2, (0.15, 0.15, 0.15))
    palm = pose(
        box[:, POSITION].mean(0) * (1, 1, 0) + (-0.13, 0, 0.06),
        (0.5, 1, 0),
        (-0.2, 0, -1),
        (0.1, 0.15, 0.15),
    )
    return s.varied(palm, 0.008), right, box


_VERBS: dict[str, Callable[[Stage], Tracks]] = {
    "grab": _grab,
    "open": _open,
    "take out": _take_out,
    "pour": _pour,
    "apply": _apply,
    "read": _read,
    "spray": _spray,
    "squeeze": _squeeze,
}


def object_of(action: int) -> str:
    return H2O_LABELS.objects[H2O_LABELS.action_objects[action]]


def action_motion(action: int, subject: Subject, frames: int, rng: np.random.Generator) -> np.ndarray:
    """One draw of an action. Place, close and put in are a draw of their opposite, played backwards."""
    verb = H2O_LABELS.verbs[H2O_LABELS.action_verbs[action]]
    if verb not in _VERBS:
        return action_motion(H2O_LABELS.opposites()[action], subject, frames, rng)[::-1]
    stage = Stage(BOXES[object_of(action)], subject, frames, rng)
    left, right, box = _VERBS[verb](stage)
    # The subject sits back from a tall object, and looks roughly at it.
    eyes = rng.uniform((-0.03, -0.29, 0.39), (0.03, -0.24, 0.44)) + np.array([0, 0, 0.8 * stage.half_height])
    gaze = box[..., POSITION, :].reshape(-1, 3).mean(0) * (0.3, 0.5, 0.9) - eyes
    head = moved(pose(eyes, gaze), turn=rng.uniform(-0.08, 0.08, 3))
    nod, shake = stage.wave(0.6, (0.035, 0, 0)), stage.wave(0.5, (0, 0.02, 0.05))
    head = moved(head, subject.sway * stage.wave(0.5, (0.012, 0.006, 0.004)), subject.sway * (nod + shake))
    return np.stack(np.broadcast_arrays(left, right, box, head), axis=1)
