"""Smoothing points over time."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor


def smooth_tracks(xyz: Tensor, present: Tensor, sigma_frames: float) -> Tensor:
    """Points (T, S, P, 3) under a Gaussian over the frames where each of the S is `present` (T, S).

    Absent ones are left as they are, and pull on nothing.
    """
    weights = present.numpy()[..., None, None].astype(np.float32)
    sums, totals = (
        gaussian_filter1d(v, sigma_frames, axis=0, mode="constant") for v in (xyz.numpy() * weights, weights)
    )
    return torch.where(present[..., None, None], torch.from_numpy(sums / totals.clip(1e-12)), xyz)
