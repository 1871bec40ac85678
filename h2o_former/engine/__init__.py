"""What adapts mmengine: configs, the runner, checkpoints and precision."""
