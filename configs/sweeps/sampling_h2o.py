# Needs --pose, or --cfg-options keypoints_from=labels.
task = "sweep"
base = "action/fast_h2o"
grid = {
    "train_sampler.kind": ["uniform", "segment-random"],
    "test_sampler.kind": ["uniform", "segment-random"],
    "train_sampler.segments+test_sampler.segments": [8, 16, 32, 64, 128],
}
seeds = [0, 1, 2]
options = dict(timeline=False)
