"""A stand-in for the hand tracker, whose right answers are known."""

import numpy as np
import pytest
import torch

from h2o_former.inference.sources import hands
from h2o_former.models.estimators.hands.lifter import ASSUMED_HAND_LENGTH_MM
from h2o_former.structures.keypoints import Keypoints

HAND = np.random.default_rng(0).uniform(-0.04, 0.04, (21, 3)) + np.array([0, 0, 0.5])


class StandInTracker:
    """It has state: the right hand moves a millimetre to the right with each frame that it has seen.

    The left hand is never there, and a black frame has no hand at all.
    """

    def __init__(self, hand_length_mm, takes):
        self.hand_length_mm, self.takes = hand_length_mm or ASSUMED_HAND_LENGTH_MM, takes

    def track(self, frames, every_frame=False):
        seen = [bool(image.any()) for image, _, _ in frames]
        self.takes.append(len(seen))
        xyz = torch.tensor(HAND).float().repeat(len(seen), 3, 1, 1)
        xyz[..., 0] += torch.arange(len(seen))[:, None, None] / 1000
        scores = torch.tensor(seen)[:, None] * torch.tensor([0, 0.9, 0])
        scale = self.hand_length_mm / ASSUMED_HAND_LENGTH_MM
        return Keypoints(xyz * scale, scores, torch.zeros(len(seen), 0))

    def stream(self):
        return lambda *frame: self.track([frame])[0]


@pytest.fixture
def tracked(monkeypatch, tmp_path_factory):
    """Puts the stand-in behind `hands`, with a cache of its own. Lists the length of each take tracked."""
    takes = []
    monkeypatch.setenv("H2O_FORMER_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(hands, "HandTracker", lambda *arguments: StandInTracker(arguments[3], takes))
    return takes
