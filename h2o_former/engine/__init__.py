"""What adapts mmengine: configs, the runner, checkpoints and precision."""

from h2o_former.engine import schedule  # noqa: F401  (registers itself with mmengine)
