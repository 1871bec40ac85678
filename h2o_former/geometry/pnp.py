"""An object's pose from where its points fall in the image, with no use of their depth."""

from contextlib import suppress

import cv2
import numpy as np
import torch
from torch import Tensor

from h2o_former.geometry.camera import rays
from h2o_former.geometry.rigid import rotation_matrix


def solve_pnp(model: Tensor, uv: Tensor, intrinsics: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Fit models (F, P, 3) to pixels (F, P, 2), with intrinsics (F, 4), by OpenCV's SQPnP.

    Returns rotations (F, 3, 3) and translations (F, 3), object to camera, and which frames (F,) have
    a solution. The others get the identity.
    """
    models, images = (x.detach().cpu().double().contiguous().numpy() for x in (model, rays(uv, intrinsics)))
    poses, solved = np.zeros((len(models), 2, 3)), np.zeros(len(models), dtype=bool)
    for frame, (points, image) in enumerate(zip(models, images, strict=True)):
        # OpenCV raises where the pixels (nearly) coincide, as an untrained estimator's do.
        with suppress(cv2.error):
            found, turn, shift = cv2.solvePnP(points, image, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
            if found and np.isfinite([turn, shift]).all():
                poses[frame], solved[frame] = (turn[:, 0], shift[:, 0]), True
    axis_angle, translation = torch.from_numpy(poses).unbind(1)
    return (
        rotation_matrix(axis_angle).to(model),
        translation.to(model),
        torch.from_numpy(solved).to(model.device),
    )
