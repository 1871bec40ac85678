"""Models that turn a frame into keypoints."""
