import torch

from h2o_former.engine.prediction import collect_predictions


def test_many_batches_are_kept_in_order_as_a_few_pieces():
    rows = torch.arange(10_003)
    pieces = collect_predictions(rows.split(16))
    assert torch.equal(torch.cat(pieces), rows) and len(pieces) <= 10
