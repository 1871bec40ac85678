# H+O's Table 1: ground-truth hand.
_base_ = "lstm-hand_fpha-ho.py"

keypoints_from = "labels"
