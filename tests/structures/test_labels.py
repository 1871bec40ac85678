import json

from h2o_former.structures.labels import H2O_LABELS, LabelSet


def test_h2os_numbering():
    expected = {
        1: "grab book",
        16: "place cappuccino",
        23: "pour milk",
        30: "put in cappuccino",
        36: "squeeze lotion",
    }
    assert {number: H2O_LABELS.actions[number - 1] for number in expected} == expected
    assert (len(H2O_LABELS.actions), len(H2O_LABELS.verbs), len(H2O_LABELS.objects)) == (36, 11, 8)
    assert (H2O_LABELS.action_verbs[29] + 1, H2O_LABELS.action_objects[29] + 1) == (7, 8)


def test_opposites_share_an_object():
    pairs = [(n, n + 8) for n in range(1, 9)] + [(17, 20), (18, 21), (19, 22), (24, 28), (25, 29), (27, 30)]
    assert H2O_LABELS.opposites() == {a - 1: b - 1 for pair in pairs for a, b in (pair, pair[::-1])}


def test_a_label_set_survives_json():
    assert LabelSet.from_dict(json.loads(json.dumps(H2O_LABELS.to_dict()))) == H2O_LABELS
