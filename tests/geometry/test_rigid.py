import numpy as np
import pytest
import torch
from pytest import approx
from scipy.spatial.transform import Rotation

from h2o_former.geometry.rigid import align_similarity, fit_rigid, rotation_matrix, transform

TURNS = Rotation.random(20, 0)
SOURCE, UNRELATED = torch.tensor(np.random.default_rng(0).normal(size=(2, 20, 21, 3)))


def test_rotation_vectors_match_scipy():
    assert rotation_matrix(torch.tensor(TURNS.as_rotvec())).numpy() == approx(TURNS.as_matrix(), abs=1e-8)
    assert rotation_matrix(torch.zeros(3)).equal(torch.eye(3))


@pytest.mark.parametrize("target", [UNRELATED, 2 - SOURCE], ids=["unrelated", "reflected"])
def test_the_fit_matches_scipy_and_is_never_a_reflection(target):
    moved = transform(SOURCE, *fit_rigid(SOURCE, target))
    for a, b, found in zip(SOURCE.numpy(), target.numpy(), moved.numpy(), strict=True):
        turn, _ = Rotation.align_vectors(b - b.mean(0), a - a.mean(0))
        assert found == approx(turn.apply(a - a.mean(0)) + b.mean(0), abs=1e-8)


def test_alignment_undoes_a_similarity():
    target = 3 * SOURCE @ torch.tensor(TURNS.as_matrix()) + 5
    torch.testing.assert_close(align_similarity(SOURCE, target), target)


def test_collapsed_points_go_to_the_centroid():
    torch.testing.assert_close(align_similarity(SOURCE * 0, SOURCE), SOURCE.mean(1, True).expand_as(SOURCE))
