"""How sure a score is, and which differences between variants hold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

SIGNIFICANCE = 0.05
_DRAWS = 20_000
_DRAWS_AT_ONCE = 1000


@dataclass(frozen=True)
class Variant:
    """One row of a comparison.

    Attributes:
        metric: Its key. Less is better if it is in millimetres.
        by_seed: The metric in each seed's run.
        units: The independent things that were scored: clips, or takes.
        by_unit: Each unit's score, averaged over the seeds.
        weights: Each unit's share of the metric.
    """

    metric: str
    by_seed: Sequence[float]
    units: tuple[str, ...]
    by_unit: np.ndarray
    weights: np.ndarray


def confidence_interval(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The 95% percentile bootstrap of the weighted mean. One value has none."""
    if len(values) < 2:
        return np.nan, np.nan
    rng, means = np.random.default_rng(0), []
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        drawn = rng.integers(len(values), size=(_DRAWS_AT_ONCE, len(values)))
        means.append(np.average(values[drawn], axis=1, weights=weights[drawn]))
    low, high = np.quantile(means, [SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2])
    return float(low), float(high)


def paired_p_value(differences: np.ndarray) -> float:
    """Two-sided, by flipping the differences' signs at random. For one seed this is McNemar's test."""
    differences = differences[differences != 0]
    rng, as_large = np.random.default_rng(0), 0
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        sums = rng.choice([-1.0, 1.0], (_DRAWS_AT_ONCE, len(differences))) @ differences
        as_large += int((np.abs(sums) >= abs(differences.sum()) * (1 - 1e-9)).sum())
    return (as_large + 1) / (_DRAWS + 1)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted for being tested together."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def summarise(variants: Sequence[Variant]) -> pd.DataFrame:
    """A row for each variant. Each is tested against the best of those scored on the same units."""
    rows = [
        {
            "metric": variant.metric,
            "by_seed": list(variant.by_seed),
            "mean": np.mean(variant.by_seed),
            "spread": pd.Series(variant.by_seed).std(),
            "units": len(variant.units),
            **dict(zip(("low", "high"), confidence_interval(variant.by_unit, variant.weights), strict=True)),
            "gap": np.nan,
            "p": np.nan,
            "verdict": "",
        }
        for variant in variants
    ]
    comparable = defaultdict(list)
    for index, variant in enumerate(variants):
        comparable[variant.metric, variant.units].append(index)
    for (metric, _), indices in comparable.items():
        best, *others = sorted(indices, key=lambda i: rows[i]["mean"], reverse=not metric.endswith("_mm"))
        differences = [(variants[i].by_unit - variants[best].by_unit) * variants[i].weights for i in others]
        rows[best]["verdict"] = "best" if others else ""
        for index, p in zip(others, holm(np.array(list(map(paired_p_value, differences)))), strict=True):
            verdict = "worse" if p < SIGNIFICANCE else "within noise"
            rows[index] |= {"gap": rows[index]["mean"] - rows[best]["mean"], "p": p, "verdict": verdict}
    return pd.DataFrame(rows)
