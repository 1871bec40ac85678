# H+O's Table 1: ground-truth hand and object.
_base_ = "lstm-both_fpha-ho.py"

keypoints_from = "labels"
