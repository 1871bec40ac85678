"""Made-up frames for the tests of metrics and pictures."""

from dataclasses import replace

import torch
from scipy.spatial.transform import Rotation

from h2o_former.geometry.camera import Camera
from h2o_former.geometry.cuboid import box_points
from h2o_former.structures.keypoints import PoseLabels

CAMERA = Camera(600, 610, 640, 360, 1280, 720)
SIZE = torch.tensor([0.08, 0.1, 0.2])
ALL = ("left", "right", "object")


def truth(frames, seed=0):
    """Two clouds of points for hands and a turned box of class 2, all half a metre away."""
    labels = PoseLabels.blank(frames, 8)
    xyz = labels.keypoints.xyz
    xyz[:] = torch.randn(xyz.shape, generator=torch.Generator().manual_seed(seed)) * 0.03
    xyz[:, 2] = box_points(SIZE) @ torch.tensor(Rotation.random(frames, seed).as_matrix()).float()
    xyz += torch.tensor([[-0.2, 0, 0.5], [0.2, 0, 0.5], [0, 0, 0.5]])[:, None]
    labels.keypoints.scores[:] = 1
    labels.keypoints.object_probs[:, 2] = 1
    labels.known[:] = True
    return labels


def guess(labels, shift=(0, 0, 0), noise=0.0):
    keypoints = labels.keypoints.map(torch.clone)
    jitter = torch.randn(keypoints.xyz.shape, generator=torch.Generator().manual_seed(99)) * noise
    return replace(keypoints, xyz=keypoints.xyz + torch.tensor(shift) + jitter)


def intrinsics(labels):
    return CAMERA.intrinsics.expand(len(labels), 4)
