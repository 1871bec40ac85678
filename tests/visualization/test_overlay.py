import numpy as np
import pytest
import torch
from pytest import approx

from h2o_former.geometry.camera import Camera
from h2o_former.structures.keypoints import PoseLabels
from h2o_former.visualization.overlay import draw_keypoints

CAMERA = Camera(100, 100, 50, 40, 100, 80)
BLACK = np.zeros((80, 100, 3), np.uint8)


def hand(wrist, others):
    """A present left hand, all of whose bones lie on one segment."""
    labels = PoseLabels.blank(1, 1)[0]
    labels.keypoints.xyz[0] = torch.tensor([wrist] + [others] * 20)
    labels.keypoints.scores[0] = 1
    return labels


def centre(image):
    rows, columns = np.indices(image.shape[:2])
    return np.average(columns, weights=image.sum(-1)), np.average(rows, weights=image.sum(-1))


def test_points_land_on_their_pixels_at_any_camera_size():
    keypoints = hand([0.2, -0.1, 1], [0.2, -0.1, 1]).keypoints
    image = draw_keypoints(BLACK[..., ::-1], keypoints, CAMERA.resized(1000, 800))
    assert centre(image) == approx((70, 30), abs=0.5)
    assert image[30, 70].tolist() == [0x56, 0xB4, 0xE9]
    assert not BLACK.any()


def test_only_present_slots_and_located_truth_are_drawn():
    labels = hand([0.0, 0, 1], [0.3, 0.2, 1])
    labels.known[0, 4] = True
    absent = hand([-0.2, 0, 1], [-0.3, 0.2, 1]).keypoints
    absent.scores[0] = 0.4
    image = draw_keypoints(BLACK, absent, CAMERA, labels)
    assert centre(image) == approx((80, 60), abs=0.5)
    assert image[60, 80].min() > 240


@pytest.mark.parametrize("far_end", [[0.1, 0, -1], [1e9, 0, 1], [1e5, 0, 0]])
def test_a_bone_that_leaves_the_view_keeps_its_direction(far_end):
    drawn = draw_keypoints(BLACK, hand([0.1, 0, 1], far_end).keypoints, CAMERA).any(-1)
    assert drawn[40, 60:].all()
    assert not (drawn[:, :55].any() or drawn[:35].any() or drawn[46:].any())


def test_nothing_behind_the_camera_is_drawn():
    assert not draw_keypoints(BLACK, hand([0.0, 0, -1], [0.001, 0, -2]).keypoints, CAMERA).any()


def test_a_long_caption_shrinks_to_fit():
    image = draw_keypoints(
        BLACK, PoseLabels.blank(1, 1)[0].keypoints, CAMERA, caption="take out cappuccino 97%"
    )
    assert image[:20].any()
    assert not image[20:].any() and not image[:, -1].any()
