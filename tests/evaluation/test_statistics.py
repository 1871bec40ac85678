import numpy as np
import pytest
from scipy import stats

from h2o_former.evaluation.statistics import Variant, confidence_interval, holm, paired_p_value, summarise


@pytest.mark.parametrize(("wins", "losses"), [(9, 2), (5, 5), (14, 6), (0, 0)])
def test_one_seeds_paired_test_is_mcnemars(wins, losses):
    differences = np.array([100.0] * wins + [-100.0] * losses + [0.0] * 80)
    expected = stats.binomtest(wins, wins + losses).pvalue if wins else 1
    assert paired_p_value(differences) == pytest.approx(expected, abs=0.01)


def test_interval_agrees_with_scipy():
    values = np.random.default_rng(0).normal(50, 10, 122)
    expected = stats.bootstrap((values,), np.mean, method="percentile", random_state=0).confidence_interval
    assert confidence_interval(values, np.ones(122)) == pytest.approx(tuple(expected), abs=0.1)


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def variant(scores, metric="action/top1", prefix="clip"):
    scores = np.array(scores, dtype=float)
    return Variant(
        metric,
        [scores.mean()],
        tuple(f"{prefix}{i}" for i in range(len(scores))),
        scores,
        np.ones(len(scores)),
    )


def test_only_a_large_gap_on_the_same_clips_holds():
    rows = [variant([100] * right + [0] * (100 - right)) for right in (88, 90, 70)]
    summary = summarise([*rows, variant([0] * 100, prefix="other")])
    assert summary["verdict"].tolist() == ["within noise", "best", "worse", ""]
    assert summary["gap"][2] == -20


def test_a_smaller_error_is_better():
    summary = summarise([variant([error] * 10, "pose/mean_mm") for error in (20, 10)])
    assert summary["verdict"].tolist() == ["worse", "best"]
