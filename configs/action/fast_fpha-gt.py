_base_ = "fast_fpha.py"

keypoints_from = "labels"
