"""Hungarian matching of queries to the entities in each frame."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor


def match(cost: Tensor, present: Tensor) -> Tensor:
    """The cheapest one-to-one choice of a query for each present slot.

    Args:
        cost: (..., slots, queries).
        present: Booleans that broadcast to (..., slots).

    Returns:
        (..., slots) query indices, -1 for the slots that are not present.
    """
    # One transfer to the host, for all decoder layers. A diverged model is reported by its loss.
    packed = torch.cat([cost.detach(), present.expand(cost.shape[:-1])[..., None]], dim=-1)
    problems = packed.nan_to_num(0, 0, 0).flatten(0, -3).cpu().numpy()
    chosen = np.full(problems.shape[:2], -1)
    for problem, queries in zip(problems, chosen, strict=True):
        wanted = problem[:, -1] > 0
        queries[wanted] = linear_sum_assignment(problem[wanted, :-1])[1]
    return torch.from_numpy(chosen).to(cost.device).reshape(cost.shape[:-1])
