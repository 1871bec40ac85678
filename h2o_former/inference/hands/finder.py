"""Finding hands in one frame: where they are expected, or anywhere."""

import math
from collections.abc import Sequence

import numpy as np

from h2o_former.geometry.camera import Camera
from h2o_former.geometry.virtual_camera import VirtualCamera
from h2o_former.inference.hands.frame import Frame
from h2o_former.inference.hands.networks import HandNetworks
from h2o_former.models.estimators.hands.crops import Observation, view_of_palm
from h2o_former.models.estimators.hands.landmark_network import LANDMARK_INPUT_SIZE
from h2o_former.models.estimators.hands.palm_detector import PALM_INPUT_SIZE, decode_palms

# Left, top and side, in pixels. It may reach beyond the picture.
Square = tuple[float, float, float]

# A hand that is already followed is kept down to this presence. A new one must reach the higher one.
KEEP_PRESENCE, START_PRESENCE = 0.15, 0.7
# Lower than MediaPipe's 0.5, since each palm is then checked by the landmark network.
_PALM_SCORE = 0.3
_PALMS_PER_SQUARE = 4
# A crop is made again if the hand turns out to need one that is this different: shifted by this share
# of its side, scaled by this share, or rolled by this many degrees.
_SHIFT, _ZOOM, _ROLL_DEGREES = 0.12, 0.25, 30
# Two observations are of one hand if their joints lie this close on average, as a share of the crop's side.
_SAME_HAND = 0.15
_SAME_POSE = 0.06


def search_squares(camera: Camera) -> list[Square]:
    """The whole picture, then overlapping tiles in which a small hand appears larger."""
    width, height = camera.width, camera.height
    longer = max(width, height)
    side = min(max(min(width, height), longer / 4), 0.6 * longer)

    def starts(length: int) -> np.ndarray:
        if length <= side:
            return np.array([(length - side) / 2])
        return np.linspace(0, length - side, 1 + math.ceil((length - side) / (0.7 * side)))

    tiles = [(left, top, side) for top in starts(height)[::-1] for left in starts(width)]
    return [_around_picture(camera, 1), *tiles]


def close_up_squares(camera: Camera) -> list[Square]:
    """The picture with wide margins. The palm detector misses a hand that fills its whole input."""
    return [_around_picture(camera, scale) for scale in (2.5, 1.6)]


def _around_picture(camera: Camera, scale: float) -> Square:
    side = scale * max(camera.width, camera.height)
    return (camera.width - side) / 2, (camera.height - side) / 2, side


def separation(first: Observation, second: Observation) -> float:
    """The mean distance between their joints in the picture, as a share of a crop's side."""
    side = max(first.next_view.side, second.next_view.side)
    return float(np.linalg.norm(first.rays - second.rays, axis=-1).mean()) / side


def is_same_hand(first: Observation, second: Observation) -> bool:
    return separation(first, second) < _SAME_HAND


def _is_similar(first: VirtualCamera, second: VirtualCamera) -> bool:
    return bool(
        np.linalg.norm(first.axes[2] - second.axes[2]) < _SHIFT * first.side
        and abs(first.side - second.side) < _ZOOM * first.side
        and first.axes[1] @ second.axes[1] > math.cos(math.radians(_ROLL_DEGREES))
    )


class HandFinder:
    def __init__(self, networks: HandNetworks) -> None:
        self.networks = networks

    def _observe(self, frame: Frame, views: Sequence[VirtualCamera]) -> list[Observation]:
        outputs = self.networks.landmarks([frame.crop(view, LANDMARK_INPUT_SIZE) for view in views])
        return [Observation.from_outputs(view, *row) for view, row in zip(views, outputs, strict=True)]

    def follow(self, frame: Frame, views: Sequence[VirtualCamera]) -> list[Observation | None]:
        """The hand in each view, if there is one. A hand that has moved far is cropped a second time."""
        found = self._observe(frame, views)
        moved = [
            place
            for place, seen in enumerate(found)
            if seen.presence >= KEEP_PRESENCE and not _is_similar(seen.view, seen.next_view)
        ]
        for place, seen in zip(moved, self._observe(frame, [found[i].next_view for i in moved]), strict=True):
            found[place] = seen
        return [
            seen if seen.presence >= KEEP_PRESENCE and _is_in_picture(seen, frame) else None for seen in found
        ]

    def confirm(self, frame: Frame, candidate: Observation) -> bool:
        """Whether the network sees the same hand in a mirrored crop.

        It takes many things for hands, but it seldom imagines the same joints twice.
        """
        if candidate.presence < START_PRESENCE:
            return False
        (mirrored,) = self._observe(frame, [candidate.next_view.mirrored()])
        return mirrored.presence >= START_PRESENCE and separation(candidate, mirrored) < _SAME_POSE

    def search(self, frame: Frame, square: Square, known: Sequence[Observation]) -> list[Observation]:
        """The hands in a square of the picture, other than those already `known`."""
        left, top, side = square
        ((offsets, logits),) = self.networks.palms([frame.square(left, top, side, PALM_INPUT_SIZE)])
        new: list[Observation] = []
        for palm in decode_palms(offsets, logits, _PALM_SCORE)[:_PALMS_PER_SQUARE]:
            palm = palm.moved(left, top, side / PALM_INPUT_SIZE)
            view = view_of_palm(palm, frame.camera)
            centre = frame.camera.to_rays(palm.centre)
            if any(_is_palm_of(hand, centre) for hand in [*known, *new]):
                continue
            (seen,) = self.follow(frame, [view])
            if (
                seen
                and not any(is_same_hand(seen, hand) for hand in [*known, *new])
                and self.confirm(frame, seen)
            ):
                new.append(seen)
        return new


def _is_palm_of(hand: Observation, direction: np.ndarray) -> bool:
    centre = (hand.rays[0] + hand.rays[5] + hand.rays[17]) / 3
    return bool(np.linalg.norm(direction - centre) < _SAME_HAND * hand.next_view.side)


def _is_in_picture(hand: Observation, frame: Frame) -> bool:
    """A hand that has left the picture would otherwise be followed into the crop's padding."""
    return bool(frame.camera.contains(frame.camera.to_pixels(hand.rays)).mean() >= 0.25)
