"""Skeletons and the object's box, drawn on a frame."""

import cv2
import numpy as np
import torch
from torch import Tensor

from h2o_former.geometry.camera import NEAREST_DEPTH_M, Camera, in_view, project
from h2o_former.structures.keypoints import Keypoints, PoseLabels
from h2o_former.structures.skeleton import OBJECT, POINTS, SLOT_EDGES
from h2o_former.visualization.palette import COLOURS

_Colour = tuple[int, ...]
_WHITE = (255, 255, 255)
_SLOT_COLOURS = [tuple(bytes.fromhex(colour[1:])) for colour in COLOURS]
# OpenCV takes sub-pixel positions as integers with this many fractional bits.
_SHIFT = 4
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_keypoints(
    image: np.ndarray,
    keypoints: Keypoints,
    camera: Camera,
    truth: PoseLabels | None = None,
    caption: str = "",
) -> np.ndarray:
    """A copy of the RGB `image` with one frame's present slots in colour, and `truth` thin in white.

    `camera` may be that of any size of the same view.
    """
    canvas = image.copy()
    height, width = canvas.shape[:2]
    camera = camera.resized(width, height)
    thickness = max(2, round(min(width, height) / 240))
    if truth is not None:
        truth = truth.to("cpu")
        for slot, located in enumerate(truth.located):
            _draw_slot(canvas, camera, slot, truth.keypoints.xyz[slot], located, _WHITE, 1)
    keypoints = keypoints.to("cpu")
    # The object goes under the hands, since fingers are more often in front of it than behind.
    for slot in reversed(keypoints.present.nonzero()[:, 0].tolist()):
        shown = torch.ones(POINTS, dtype=torch.bool)
        _draw_slot(canvas, camera, slot, keypoints.xyz[slot], shown, _SLOT_COLOURS[slot], thickness)
    if caption:
        _draw_caption(canvas, caption)
    return canvas


def _draw_slot(
    canvas: np.ndarray, camera: Camera, slot: int, xyz: Tensor, shown: Tensor, colour: _Colour, thickness: int
) -> None:
    xyz, edges = xyz.detach().double(), torch.tensor(SLOT_EDGES[slot])
    lines = _fixed_point(_visible_parts(xyz[edges[shown[edges].all(-1)]], camera), camera)
    cv2.polylines(canvas, list(lines), False, colour, thickness, cv2.LINE_AA, _SHIFT)
    if slot != OBJECT:
        radius = round((thickness + 0.5) * 2**_SHIFT)
        for centre in _fixed_point(xyz[shown & in_view(xyz, camera)], camera).tolist():
            cv2.circle(canvas, centre, radius, colour, cv2.FILLED, cv2.LINE_AA, _SHIFT)


def _visible_parts(segments: Tensor, camera: Camera) -> Tensor:
    """Segments (S, 2, 3) cut to the space in front of the camera and around its image."""
    x, y, z = segments.unbind(-1)
    reach_x, reach_y = z * 2 * camera.width / camera.fx, z * 2 * camera.height / camera.fy
    start, end = torch.stack(
        [z - NEAREST_DEPTH_M, reach_x - x, reach_x + x, reach_y - y, reach_y + y]
    ).unbind(-1)
    crossing = start / (start - end)
    enter, leave = crossing.where(start < 0, 0).amax(0), crossing.where(end < 0, 1).amin(0)
    visible = (enter <= leave) & ((start >= 0) | (end >= 0)).all(0)
    return segments[:, :1].lerp(segments[:, 1:], torch.stack([enter, leave], dim=1)[..., None])[visible]


def _fixed_point(xyz: Tensor, camera: Camera) -> np.ndarray:
    return (project(xyz, camera.intrinsics) * 2**_SHIFT).round().int().numpy()


def _draw_caption(canvas: np.ndarray, caption: str) -> None:
    height, width = canvas.shape[:2]
    margin = max(2, height // 60)
    (unit_width, _), _ = cv2.getTextSize(caption, _FONT, 1, 1)
    scale = min(max(0.4, height / 720), 0.9 * width / max(1, unit_width))
    weight = max(1, round(1.5 * scale))
    (text_width, text_height), descent = cv2.getTextSize(caption, _FONT, scale, weight)
    canvas[: text_height + descent + 2 * margin, : text_width + 2 * margin] //= 4
    cv2.putText(canvas, caption, (margin, margin + text_height), _FONT, scale, _WHITE, weight, cv2.LINE_AA)
