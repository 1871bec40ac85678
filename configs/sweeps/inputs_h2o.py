# What a classifier fed by an estimator gains from its appearance features, or from out-of-fold keypoints.
task = "sweep"
base = "action/fast_h2o"
options = dict(timeline=False)
cells = [
    dict(name="Keypoints"),
    {"name": "With features", "model.inputs": ["left", "right", "object", "object_class", "features"]},
    dict(name="Out of fold", out_of_fold=3),
]
seeds = [0, 1, 2]
