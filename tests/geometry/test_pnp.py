import numpy as np
import torch
from pytest import approx
from scipy.spatial.transform import Rotation

from h2o_former.geometry.pnp import solve_pnp


def test_known_poses_are_recovered_and_collapsed_pixels_are_flagged():
    rng = np.random.default_rng(0)
    model, turns = rng.normal(0, 0.04, (30, 21, 3)), Rotation.random(30, 0).as_matrix()
    shifts, intrinsics = rng.normal((0, 0, 0.7), 0.1, (30, 3)), rng.uniform(300, 700, (30, 4))
    xyz = np.einsum("fij,fpj->fpi", turns, model) + shifts[:, None]
    uv = xyz[..., :2] / xyz[..., 2:] * intrinsics[:, None, :2] + intrinsics[:, None, 2:]
    uv[0] = 100
    turns[0], shifts[0] = np.eye(3), 0
    rotation, translation, solved = solve_pnp(*map(torch.tensor, (model, uv, intrinsics)))
    assert solved.tolist() == [False] + [True] * 29
    assert rotation.numpy() == approx(turns, abs=1e-4)
    assert translation.numpy() == approx(shifts, abs=1e-4)
