import numpy as np
import torch

from h2o_former.geometry.camera import Camera
from h2o_former.geometry.cuboid import box_points
from h2o_former.inference.poses import to_poses
from h2o_former.structures.keypoints import Keypoints


def test_every_frame_of_a_long_recording_has_its_own_pixels_and_object_pose():
    centres = torch.stack([torch.linspace(-1, 1, 2500), torch.zeros(2500), torch.full([2500], 2.0)], -1)
    xyz = (box_points(torch.tensor([0.1, 0.2, 0.3])) + centres[:, None])[:, None].repeat(1, 3, 1, 1)
    keypoints = Keypoints(xyz, torch.ones(2500, 3), torch.ones(2500, 1))
    poses = to_poses(keypoints, ["box"], Camera(100, 100, 50, 40, 100, 80), camera_assumed=False)
    np.testing.assert_allclose(poses.object_pose[:, :3, 3], centres, atol=1e-5)
    np.testing.assert_allclose(poses.pixels[:, 2, 0, 0], np.linspace(0, 100, 2500), atol=1e-3)
    np.testing.assert_allclose(poses.pixels[:, 2, 0, 1], 40, atol=1e-3)
