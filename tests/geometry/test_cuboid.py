import numpy as np
import torch
from pytest import approx
from scipy.spatial.transform import Rotation

from h2o_former.geometry.cuboid import MIRRORED_ORDER, box_points, box_pose, box_size, nearest_box

SIZE = torch.tensor([2.0, 4, 6])
TURNS = torch.tensor(Rotation.random(10, 0).as_matrix()).float()
BOXES = box_points(SIZE) @ TURNS.mT + 1


def test_points_are_in_h2os_order():
    expected = {0: [0, 0, 0], 1: [1, 2, 3], 3: [-1, 2, -3], 8: [1, -2, -3], 9: [0, 2, 3], 20: [1, -2, 0]}
    assert {index: box_points(SIZE)[index].tolist() for index in expected} == expected


def test_size_and_pose_are_recovered():
    torch.testing.assert_close(box_size(BOXES), SIZE.expand(10, 3))
    torch.testing.assert_close(box_pose(BOXES), (TURNS, torch.ones(10, 3)))
    torch.testing.assert_close(nearest_box((BOXES - 1) * 1.3 + 1, SIZE), BOXES)


def test_a_mirrored_box_is_a_rotation_only_once_renumbered():
    mirrored = BOXES * torch.tensor([-1, 1, 1])
    assert (nearest_box(mirrored, SIZE) - mirrored).abs().max() > 1
    torch.testing.assert_close(nearest_box(mirrored[:, MIRRORED_ORDER], SIZE), mirrored[:, MIRRORED_ORDER])


def test_the_pose_of_a_real_box_is_h2os_own(samples):
    take = samples / "h2o-take/subject4/h1/0/cam4"
    points = np.loadtxt(take / "obj_pose/000100.txt")[1:].reshape(21, 3)
    matrix = np.loadtxt(take / "obj_pose_rt/000100.txt")[1:].reshape(4, 4)
    rotation, centre = box_pose(torch.tensor(points))
    assert rotation.numpy() == approx(matrix[:3, :3], abs=1e-3)
    assert centre.numpy() == approx(matrix[:3, 3], abs=1e-3)
