import torch

from h2o_former.models.estimators.hands.estimator import HandsEstimator
from h2o_former.models.estimators.hands.regression import HandRegression
from h2o_former.structures.batches import HandBatch
from h2o_former.structures.labels import H2O_LABELS
from tests.random_clips import random_clip


def test_the_regression_learns_distances_and_joint_definitions_despite_wrong_labels():
    tracked = random_clip(400).xyz[:, 1]
    truth = 1.1 * tracked
    truth[:, 0] = (truth[:, 0] + truth[:, 9]) / 2
    labels = truth.clone()
    labels[:20] += 0.5
    network = HandsEstimator(H2O_LABELS).eval()
    network.regression.fit(tracked[:398], labels[:398], torch.ones(398, 21, dtype=torch.bool), ridge=1e-5)
    crops = torch.zeros(2, 224, 224, 3, dtype=torch.uint8)
    answer = network.predict(HandBatch(crops, torch.eye(3).repeat(2, 1, 1), tracked[398:], torch.ones(2)))
    torch.testing.assert_close(answer, truth[398:], atol=0.005, rtol=0)


def test_a_hand_that_seems_out_of_reach_is_brought_nearer_but_never_past_a_nearer_one():
    hand = random_clip(1).xyz[0, 1]
    hand, seeming = hand / hand.mean(0).norm(), torch.linspace(0.3, 0.8, 200)[:, None, None]
    true = 0.4 * torch.exp(0.5 * (seeming / 0.4).log() - 0.3 * (seeming / 0.4).log() ** 2)
    known = torch.ones(200, 21, dtype=torch.bool)
    known[:, 20] = known[::2, :5] = False
    regression = HandRegression()
    regression.fit(hand * seeming, hand * true * known[..., None], known, ridge=0.1)
    torch.testing.assert_close(regression(hand * seeming)[2:-2], (hand * true)[2:-2], atol=0.002, rtol=0)
    distances = regression(hand * torch.linspace(0.1, 5, 50)[:, None, None]).mean(1).norm(dim=-1)
    assert (distances.diff() > 0).all()
