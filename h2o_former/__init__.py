"""Hand and object keypoints, and actions, from first-person video."""

__version__ = "0.1.0"
