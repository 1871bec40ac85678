from h2o_former.structures.skeleton import FINGERTIPS, HAND_BONES


def test_the_hand_is_five_chains_from_the_wrist():
    parents = [0, 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11, 0, 13, 14, 15, 0, 17, 18, 19]
    assert list(HAND_BONES) == [(parent, joint) for joint, parent in enumerate(parents, 1)]
    assert FINGERTIPS == (4, 8, 12, 16, 20)
