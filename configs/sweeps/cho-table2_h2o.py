# Cho and Baek's Table 2. It is on the test set, whose labels are hidden, so each cell writes a submission.
task = "sweep"
base = "action/vit_h2o"
cells = [
    {
        "name": f"{train} / {test} / {segments}",
        "train_sampler": dict(kind=train, segments=segments),
        "test_sampler": dict(kind=test, segments=segments),
        "model.segments": segments,
    }
    for train, test, segments in [
        ("uniform", "uniform", 32),
        ("uniform", "uniform", 64),
        ("segment-random", "segment-random", 64),
        ("segment-random", "uniform", 64),
    ]
]
seeds = [0, 1, 2]
submit = True
