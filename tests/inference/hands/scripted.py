"""Stand-ins for the two networks, which answer from a script of where each hand is at each time."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from h2o_former.geometry.camera import Camera
from h2o_former.models.estimators.hands.lifter import resting_hands

CAMERA = Camera.from_field_of_view(100, 64, 48)


@dataclass
class Hand:
    """`right` and `presence` are the landmark network's answers. Only `detectable` palms are detected."""

    xyz: np.ndarray
    right: float
    presence: float = 0.95
    detectable: bool = True


def hand(side, shift=(0, 0, 0), turn_degrees=0, length_m=0.18, **answers):
    """A flat hand, turned about its wrist and shifted from its resting place."""
    xyz = resting_hands(length_m)[side]
    turned = Rotation.from_euler("z", turn_degrees, degrees=True).apply(xyz - xyz[0]) + xyz[0]
    return Hand(turned + shift, **{"right": (0.03, 0.97)[side]} | answers)


class ScriptedNetworks:
    """In place of pixels, it is given the frame and the place of the crop."""

    def __init__(self, script):
        self.script, self.searches, self.largest_palm = script, 0, 192

    def landmarks(self, crops):
        return [self._landmarks(self.script(frame.time), view) for frame, view in crops]

    def _landmarks(self, hands, view):
        def off_centre(hand):
            centre = hand.xyz.mean(0) @ view.axes.T
            return np.abs(centre[:2] / centre[2]).max() / view.side

        nearest = min(hands, key=off_centre, default=None)
        if nearest is None or off_centre(nearest) > 0.35:
            return np.linspace(50, 150, 63), np.array([0.01]), np.array([0.5]), np.zeros(63)
        x, y, z = view.axes @ nearest.xyz.T
        pixels = np.stack([x / z, y / z, 0.4 * (z - z[0]) / z.mean()], -1) * 224 / view.side + (112, 112, 0)
        right = nearest.right if np.linalg.det(view.axes) > 0 else 1 - nearest.right
        return pixels.ravel(), np.array([nearest.presence]), np.array([right]), np.zeros(63)

    def palms(self, squares):
        ((frame, left, top, side),) = squares
        self.searches += 1
        offsets, logits = np.zeros((2016, 18)), np.full((2016, 1), -9.0)
        for number, hand in enumerate(self.script(frame.time)):
            uv = (frame.camera.to_pixels(hand.xyz[[0, 9]]) + 0.5 - (left, top)) * 192 / side
            is_small_enough = np.linalg.norm(uv[1] - uv[0]) < self.largest_palm
            if hand.detectable and is_small_enough and uv.min() > 0 and uv.max() < 192:
                wrist, knuckle = uv - 4  # From the first cell's centre, which serves every hand here.
                wrist[0], knuckle[0] = wrist[0] - 8 * number, knuckle[0] - 8 * number
                size = 1.2 * np.linalg.norm(knuckle - wrist)
                offsets[2 * number, :10] = *(wrist + knuckle) / 2, size, size, *wrist, 0, 0, *knuckle
                logits[2 * number] = 3
        return [(offsets, logits)]
