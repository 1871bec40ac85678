_base_ = "fast_h2o.py"

keypoints_from = "labels"
