_base_ = "fast_custom.py"

keypoints_from = "labels"
