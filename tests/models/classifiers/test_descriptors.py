from dataclasses import replace

import pytest
import torch

from h2o_former.geometry.cuboid import box_points
from h2o_former.geometry.rigid import rotation_matrix, transform
from h2o_former.models.classifiers import descriptors
from h2o_former.structures.skeleton import LEFT, OBJECT, RIGHT
from tests.random_clips import batch_of, random_clip

POSE = rotation_matrix(torch.tensor([0.4, -1.0, 2.0])), torch.tensor([0.1, 0.0, 0.5])


def test_smoothing_fills_gaps_from_the_nearest_present_frames():
    points = torch.tensor([9.0, 1, 9, 3, 9, 7]).view(1, 6, 1, 1)
    present, times = torch.tensor([[False, True] * 3]), torch.tensor([[0.0, 50, 100, 150, 900, 1000]])
    assert descriptors.smooth(points, present, times).flatten().tolist() == [1, 1, 2, 3, 7, 7]


def test_smoothing_damps_jitter_and_keeps_steady_motion():
    times = torch.arange(40.0)[None]
    points = (times + (-1) ** times)[..., None, None]
    smoothed = descriptors.smooth(points, times >= 0, times)
    assert smoothed.flatten()[12:28].tolist() == pytest.approx(list(range(12, 28)), abs=0.01)


def test_hand_shape_is_the_same_in_any_pose_and_at_any_size():
    hand, present = random_clip(3).xyz[None, :, RIGHT], torch.ones(1, 3, dtype=torch.bool)
    before, after = (descriptors.hand_shape(each, present) for each in (hand, transform(1.3 * hand, *POSE)))
    torch.testing.assert_close(after.local, before.local, atol=1e-4, rtol=0)
    torch.testing.assert_close(after.axes, before.axes @ POSE[0].T, atol=1e-4, rtol=0)
    torch.testing.assert_close(before.axes @ before.axes.mT, torch.eye(3).expand(1, 3, 3, 3))


def test_gaps_are_distances_to_the_solid_box():
    box = box_points(torch.tensor([0.2, 0.4, 0.6]))
    points = torch.tensor([[0.05, 0.1, -0.2], [0.0, 0.0, -0.5], [0.4, -0.6, 0.0]])
    local, gaps = descriptors.relative_to_box(*(transform(each, *POSE)[None, None] for each in (points, box)))
    torch.testing.assert_close(local[0, 0], points)
    assert gaps.flatten().tolist() == pytest.approx([0, 0.2, 0.5], abs=1e-5)


def test_pairs_are_valid_only_where_both_slots_are_ever_seen():
    clip = random_clip(2)
    clip = replace(clip, scores=torch.tensor([[0.0, 1, 0], [0, 0, 1]]))
    *_, hands, left_box, right_box = descriptors.describe(batch_of([clip]), [LEFT, RIGHT, OBJECT])
    assert not hands[1].any() and not left_box[1].any() and right_box[1].all()
