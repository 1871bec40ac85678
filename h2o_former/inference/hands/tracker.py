"""Both hands in metres, from the frames of a first-person video."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

from h2o_former.errors import InputError
from h2o_former.geometry.camera import Camera
from h2o_former.inference.hands.finder import KEEP_PRESENCE, HandFinder
from h2o_former.inference.hands.follower import Follower
from h2o_former.inference.hands.frame import Frame
from h2o_former.inference.hands.networks import HandNetworks
from h2o_former.inference.hands.sides import assign_sides
from h2o_former.inference.hands.track import Track
from h2o_former.models.estimators.hands.lifter import (
    ASSUMED_HAND_LENGTH_MM,
    fit_shape,
    resting_hands,
    smooth_distance,
)
from h2o_former.structures.index import LONGEST_SKIP_S
from h2o_former.structures.keypoints import PRESENT_FROM, Keypoints
from h2o_former.structures.skeleton import LEFT, POINTS, RIGHT, SLOTS
from h2o_former.structures.takes import nearest

# From a small child's to beyond the largest adult's. A length outside this range is in the wrong unit.
_HAND_LENGTH_RANGE_MM = (60, 300)
# Shapes are fitted to this many frames at a time, which bounds the memory that it takes.
_BATCH_FRAMES = 256


class HandTracker:
    """Loads the networks once, and can then be used for any number of takes, one thread at a time.

    Args:
        weights_dir: Where the weights are kept. They are downloaded on first use.
        hand_length_mm: From the wrist's crease to the tip of the middle finger. Every distance is in
            proportion to it. By default it is ASSUMED_HAND_LENGTH_MM.
    """

    def __init__(
        self, weights_dir: Path, device: torch.device, dtype: torch.dtype, hand_length_mm: float | None = None
    ) -> None:
        self.hand_length_mm = ASSUMED_HAND_LENGTH_MM if hand_length_mm is None else hand_length_mm
        shortest, longest = _HAND_LENGTH_RANGE_MM
        if not shortest <= self.hand_length_mm <= longest:
            raise InputError(
                f"hand length must be in millimetres, from {shortest} to {longest}, found {hand_length_mm}"
            )
        self.finder = HandFinder(HandNetworks.load(weights_dir, device, dtype))

    def track(
        self, frames: Iterable[tuple[np.ndarray, Camera, float]], every_frame: bool = False
    ) -> Keypoints:
        """The keypoints (T, ...) of one take. Later frames may inform earlier ones.

        Args:
            frames: In order, each frame's RGB image (H, W, 3) of uint8, its camera, and its time in seconds.
                An image is kept for a while, so its array must not be used again for the next.
            every_frame: Do not skip the frames in which the hands are steady.
        """
        follower = Follower(self.finder, look_back=True)
        tracks: dict[Track, None] = {}  # An ordered set, so that results are repeatable.
        seconds = array("d")

        def timed() -> Iterator[Frame]:
            for image, camera, time in frames:
                seconds.append(time)
                yield Frame(image, camera, time)

        for seen in map(follower.step, timed()) if every_frame else follower.steps(timed()):
            tracks.update(dict.fromkeys(seen))
        del follower  # It holds the latest frames.

        times = np.asarray(seconds)
        xyz, scores = _blank(len(times))
        for track, side in assign_sides({track: track.frames for track in tracks}, len(times)):
            _write_track(track, times, xyz[:, side], scores[:, side])
        for side in (LEFT, RIGHT):
            _guess_unseen(xyz[:, side], scores[:, side] > 0)
        return self._keypoints(xyz, scores)

    def stream(self) -> Callable[[np.ndarray, Camera, float], Keypoints]:
        """A function that takes one frame after another, and returns each one's keypoints at once.

        They have no leading dimension: `xyz` is (3, 21, 3).
        """
        follower = Follower(self.finder, look_back=False)
        latest = _blank(1)[0][0]

        def step(image: np.ndarray, camera: Camera, time: float) -> Keypoints:
            tracks = follower.step(Frame(image, camera, time))
            scores = np.zeros(len(SLOTS), np.float32)
            for track, side in assign_sides(dict.fromkeys(tracks, np.array([0])), 1):
                if not scores[side]:
                    latest[side] = fit_shape(track.last_xyz[None], track.shape)[0]
                    scores[side] = _score(track.last.presence)
            for track in tracks:
                track.forget_history()
            return self._keypoints(latest.copy(), scores)

        return step

    def _keypoints(self, xyz: np.ndarray, scores: np.ndarray) -> Keypoints:
        xyz *= self.hand_length_mm / ASSUMED_HAND_LENGTH_MM
        return Keypoints(torch.from_numpy(xyz), torch.from_numpy(scores), torch.zeros(*scores.shape[:-1], 0))


def _blank(length: int) -> tuple[np.ndarray, np.ndarray]:
    """The `xyz` and `scores` of frames in which nothing has been found."""
    xyz = np.zeros((length, len(SLOTS), POINTS, 3), np.float32)
    xyz[:, [LEFT, RIGHT]] = resting_hands(ASSUMED_HAND_LENGTH_MM / 1000)
    return xyz, np.zeros((length, len(SLOTS)), np.float32)


def _score(presence: np.ndarray | float) -> np.ndarray:
    """Every hand that is being followed counts as present."""
    return np.asarray(np.interp(presence, (KEEP_PRESENCE, 1), (PRESENT_FROM, 1)))


def _write_track(track: Track, times: np.ndarray, xyz: np.ndarray, scores: np.ndarray) -> None:
    """Put a track into one side's `xyz` (T, 21, 3) and `scores` (T,), in the frames that are still free.

    The short gaps inside a track are interpolated.
    """
    seen, presence, joints = track.history()
    joints = smooth_distance(joints, times[seen], presence)
    frames = np.arange(seen[0], seen[-1] + 1)
    frames = frames[scores[frames] == 0]
    for start in range(0, len(frames), _BATCH_FRAMES):
        batch = frames[start : start + _BATCH_FRAMES]
        after, before = np.searchsorted(seen, batch), np.searchsorted(seen, batch, side="right") - 1
        span = np.maximum(times[seen[after]] - times[seen[before]], 1e-9)
        share = ((times[batch] - times[seen[before]]) / span)[:, None, None]
        xyz[batch] = fit_shape((1 - share) * joints[before] + share * joints[after], track.shape)
        scores[batch] = np.where(span <= LONGEST_SKIP_S, _score(presence[before]), PRESENT_FROM)


def _guess_unseen(xyz: np.ndarray, found: np.ndarray) -> None:
    """Give each frame without the hand the pose from the nearest frame that has it."""
    if found.any():
        xyz[~found] = xyz[found][nearest(np.flatnonzero(found), np.flatnonzero(~found))]
