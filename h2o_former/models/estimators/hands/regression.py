"""The corrections of tracked hands that are fitted in closed form, before any network is trained."""

import torch
from torch import Tensor, nn

from h2o_former.structures.skeleton import POINTS

_REWEIGHTINGS = 5
# A hand counts for less if its distance is off by more than this share, and a joint by more than this length.
_OUTLIER_SHARE, _OUTLIER_M = 0.05, 0.02
_DISTANCE_RIDGE = 0.01


def _robust_ridge(inputs: Tensor, targets: Tensor, ridge: float, outlier: float) -> Tensor:
    """(I, O) from (N, I) and (N, O), by iteratively reweighted least squares. Zeros if N is 0."""
    inputs, targets = inputs.double(), targets.double()
    penalty, weights = ridge * torch.eye(inputs.shape[1]), torch.ones(len(inputs), 1)
    for _ in range(_REWEIGHTINGS):
        weighted = (inputs * weights / weights.sum()).T
        solution = torch.linalg.solve(weighted @ inputs + penalty, weighted @ targets)
        weights = 1 / (inputs @ solution - targets).norm(dim=-1, keepdim=True).clamp(min=outlier)
    return solution


def _place(hands: Tensor) -> Tensor:
    """(B, 4): a constant, and each hand's direction. The factors here set how little the ridge holds each."""
    centre = hands.mean(1)
    return torch.cat([torch.full_like(centre[:, :1], 10), 3 * nn.functional.normalize(centre)], 1)


def _geometry(hands: Tensor) -> Tensor:
    """(B, 70): `_place`, the hand's position, and its joints about their centre."""
    centre = hands.mean(1)
    return torch.cat([_place(hands), centre / 0.1, (hands - centre[:, None]).flatten(1) / 0.05], 1)


def _log_distance(hands: Tensor) -> Tensor:
    return hands.mean(1).norm(dim=-1, keepdim=True).log()


class HandRegression(nn.Module):
    """Moves a hand along its line of sight, and then moves each of its joints.

    The first step is a parabola in the tracked distance. An arm reaches only so far, so a hand that seems
    very far away is more likely a small one. Outside the distances seen in training the factor is constant.
    """

    distance_range: Tensor
    distance_weights: Tensor
    joint_weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        hand = torch.ones(1, POINTS, 3)
        self.register_buffer("distance_range", torch.zeros(2))
        self.register_buffer("distance_weights", torch.zeros(self._distance_inputs(hand).shape[1], 1))
        self.register_buffer("joint_weights", torch.zeros(_geometry(hand).shape[1], POINTS, 3))

    def fit(self, tracked: Tensor, truth: Tensor, known: Tensor, ridge: float) -> None:
        """From hands (N, 21, 3), and which of the true joints are `known` (N, 21)."""
        self.distance_range[:] = _log_distance(tracked).quantile(torch.tensor([0.01, 0.99]))
        factors = _log_distance(truth * known[..., None]) - _log_distance(tracked * known[..., None])
        self.distance_weights[:] = _robust_ridge(
            self._distance_inputs(tracked), factors, _DISTANCE_RIDGE, _OUTLIER_SHARE
        )
        moved = self._moved(tracked)
        inputs, errors = _geometry(moved), truth - moved
        for joint, rows in enumerate(known.T):
            self.joint_weights[:, joint] = _robust_ridge(inputs[rows], errors[rows, joint], ridge, _OUTLIER_M)

    def forward(self, tracked: Tensor) -> Tensor:
        moved = self._moved(tracked)
        return moved + (_geometry(moved) @ self.joint_weights.flatten(1)).unflatten(1, (POINTS, 3))

    def _distance_inputs(self, hands: Tensor) -> Tensor:
        nearest, farthest = self.distance_range[0], self.distance_range[1]
        distance = (_log_distance(hands).maximum(nearest).minimum(farthest) - (nearest + farthest) / 2) / 0.1
        return torch.cat([_place(hands), distance, distance.square() / 3], 1)

    def _moved(self, hands: Tensor) -> Tensor:
        return hands * (self._distance_inputs(hands) @ self.distance_weights).exp()[..., None]
