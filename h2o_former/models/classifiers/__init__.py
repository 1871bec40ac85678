"""Models that turn a clip's keypoints into an action."""
