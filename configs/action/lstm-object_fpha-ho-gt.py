# H+O's Table 1: ground-truth object.
_base_ = "lstm-object_fpha-ho.py"

keypoints_from = "labels"
