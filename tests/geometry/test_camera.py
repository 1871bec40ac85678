import cv2
import numpy as np
import torch
from pytest import approx

from h2o_former.geometry.camera import Camera, back_project, in_view, project

CAMERA = Camera(100, 120, 30, 25, 64, 48)
XYZ = torch.rand(2, 5, 3, generator=torch.Generator().manual_seed(0)) + torch.tensor([-0.5, -0.5, 0.3])


def test_each_batch_item_uses_its_own_camera_as_opencv_does():
    cameras = [CAMERA, Camera(500, 510, 320, 240, 640, 480)]
    intrinsics = torch.stack([camera.intrinsics for camera in cameras])
    uv = project(XYZ, intrinsics)
    for points, pixels, camera in zip(XYZ, uv, cameras, strict=True):
        expected, _ = cv2.projectPoints(points.numpy(), np.zeros(3), np.zeros(3), camera.matrix, None)
        assert pixels.numpy() == approx(expected.reshape(-1, 2), abs=1e-3)
    torch.testing.assert_close(back_project(uv, XYZ[..., 2], intrinsics), XYZ)


def test_resizing_follows_opencvs_pixel_grid():
    columns, rows = np.meshgrid(np.arange(64.0), np.arange(48.0))
    source = cv2.resize(np.dstack([columns, rows]), (16, 24), interpolation=cv2.INTER_AREA)[7, 5]
    point = back_project(torch.tensor(source), torch.tensor(1.0), CAMERA.intrinsics)
    assert project(point, CAMERA.resized(16, 24).intrinsics).tolist() == approx([5, 7], abs=1e-4)


def test_mirror_zoom_and_field_of_view():
    assert project(torch.tensor([0.1, 0.1, 1]), CAMERA.intrinsics).tolist() == [40, 37]
    assert project(torch.tensor([-0.1, 0.1, 1]), CAMERA.mirrored().intrinsics).tolist() == [63 - 40, 37]
    assert project(torch.tensor([0.1, 0.1, 1]), CAMERA.zoomed(2).intrinsics).tolist() == [50, 49]
    assert Camera.from_field_of_view(90, 64, 48).intrinsics.tolist() == [32, 32, 31.5, 23.5]


def test_in_view_ends_at_the_pixels_outer_edges():
    uv = torch.tensor([[-0.4, 0], [-0.6, 0], [63.4, 47.4], [63.6, 0], [0, 47.6], [30, 25]])
    xyz = back_project(uv, torch.tensor([1.0, 1, 1, 1, 1, -1]), CAMERA.intrinsics)
    assert in_view(xyz, CAMERA).tolist() == [True, False, True, False, False, False]
    assert project(torch.tensor([1.0, 0, 0]), CAMERA.intrinsics).isfinite().all()
