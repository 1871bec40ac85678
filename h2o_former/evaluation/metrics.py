"""The form that all results take, and the summaries that they share."""

from typing import Any

import torch
from torch import Tensor

# Flat and JSON-ready, with no NaN: a key that has no data is left out.
Metrics = dict[str, Any]

MM_PER_M = 1000
# Where every curve is sampled, in its error's unit (mm or pixels).
THRESHOLDS = tuple(range(0, 101, 2))


def mean(key: str, values: Tensor) -> Metrics:
    return {key: values.double().mean().item()} if values.numel() else {}


def percent(key: str, hits: Tensor) -> Metrics:
    return mean(key, hits.double() * 100)


def curve(key: str, errors: Tensor) -> Metrics:
    """The percent of `errors` (N,) within each threshold, and the exact area under that curve."""
    within = torch.searchsorted(errors.sort().values, torch.tensor(THRESHOLDS).to(errors), right=True)
    area = percent(f"{key}_auc", (1 - errors / THRESHOLDS[-1]).clamp(min=0))
    return {key: (within.double() * 100 / len(errors)).tolist(), **area, "pose/thresholds": list(THRESHOLDS)}
