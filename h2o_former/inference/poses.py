"""From the keypoints inside the package to the NumPy arrays that users get."""

from collections.abc import Sequence

import torch

from h2o_former.geometry.camera import Camera
from h2o_former.geometry.cuboid import box_pose
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.prediction import FRAMES_AT_ONCE, Poses
from h2o_former.structures.skeleton import OBJECT, POINTS


def to_poses(keypoints: Keypoints, objects: Sequence[str], camera: Camera, camera_assumed: bool) -> Poses:
    object_pose = torch.eye(4).repeat(*keypoints.scores.shape[:-1], 1, 1)
    boxes = keypoints.xyz[..., OBJECT, :, :].reshape(-1, POINTS, 3).split(FRAMES_AT_ONCE)
    for poses, points in zip(object_pose.view(-1, 4, 4).split(FRAMES_AT_ONCE), boxes, strict=True):
        poses[:, :3, :3], poses[:, :3, 3] = box_pose(points)
    votes = keypoints.object_probs[keypoints.present[..., OBJECT]].sum(0)
    return Poses(
        keypoints_m=keypoints.xyz.numpy(),
        scores=keypoints.scores.numpy(),
        object_probs=keypoints.object_probs.numpy(),
        object_pose=object_pose.numpy(),
        object_name=objects[int(votes.argmax())] if votes.any() else None,
        camera=camera,
        camera_assumed=camera_assumed,
    )
