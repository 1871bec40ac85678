"""What `Inferencer` returns: NumPy arrays in metres and seconds, in the camera's frame.

x points right, y down and z forward. The slots are the left hand, the right hand and the object.
"""

from dataclasses import dataclass

import numpy as np

from h2o_former.geometry.camera import Camera
from h2o_former.structures.keypoints import PRESENT_FROM

# Working on an hour of keypoints in one piece would take several times their own memory.
FRAMES_AT_ONCE = 1000


@dataclass(frozen=True)
class Action:
    name: str
    probability: float


@dataclass(frozen=True)
class Segment(Action):
    """An action from `start_s` up to `end_s`."""

    start_s: float
    end_s: float


@dataclass(frozen=True)
class HandLength:
    """From the wrist's crease to the tip of the middle finger. `assumed` is True if the user gave none."""

    mm: float
    assumed: bool


@dataclass(frozen=True, eq=False)
class Poses:
    """Keypoints and the object, for one frame or many.

    Attributes:
        keypoints_m: (..., 3, 21, 3). An absent slot holds only a guess.
        scores: (..., 3), from 0 to 1.
        object_probs: (..., objects), in the order of `Inferencer.objects`.
        object_pose: (..., 4, 4), from the box's own centred frame to the camera's.
        object_name: The likeliest class over the frames that have an object, if any do.
        camera: The frames' camera.
        camera_assumed: True if none was given. The metres are then only as right as that guess.
    """

    keypoints_m: np.ndarray
    scores: np.ndarray
    object_probs: np.ndarray
    object_pose: np.ndarray
    object_name: str | None
    camera: Camera
    camera_assumed: bool

    @property
    def present(self) -> np.ndarray:
        """(..., 3) booleans."""
        return self.scores >= PRESENT_FROM

    @property
    def pixels(self) -> np.ndarray:
        """(..., 3, 21, 2): where the keypoints lie on the picture as it was filmed."""
        pixels = np.empty((*self.keypoints_m.shape[:-1], 2), np.float32)
        for start in range(0, len(pixels), FRAMES_AT_ONCE):
            part = slice(start, start + FRAMES_AT_ONCE)
            pixels[part] = self.camera.to_pixels(self.keypoints_m[part])
        return pixels


@dataclass(frozen=True, eq=False)
class FramePrediction(Poses):
    """One frame of a stream, with the running action if there is one."""

    action: Action | None


@dataclass(frozen=True, eq=False)
class Prediction(Poses):
    """T frames.

    Attributes:
        times_s: (T,), from the first frame.
        actions: The likeliest five, taking all the frames as one clip. Empty if no frame has a hand.
        timeline: None unless the classifier was trained with `timeline=True`.
    """

    times_s: np.ndarray
    actions: list[Action]
    timeline: list[Segment] | None

    def captions(self) -> list[str]:
        """Each frame's action: from the timeline if there is one, and else that of the whole clip."""
        clip_action = self.actions[0].name if self.actions and self.timeline is None else ""
        captions = np.full(len(self.times_s), clip_action, dtype=object)
        for segment in self.timeline or ():
            first, stop = np.searchsorted(self.times_s + 1e-4, [segment.start_s, segment.end_s])
            captions[first:stop] = segment.name
        return captions.tolist()
