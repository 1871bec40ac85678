# H+O's Table 1. Without --pose, the estimator is trained first.
task = "sweep"
estimator = "pose/grid_fpha-ho"
split = "test"
cells = [
    dict(name="Ground-truth hand", config="action/lstm-hand_fpha-ho-gt"),
    dict(name="Ground-truth object", config="action/lstm-object_fpha-ho-gt"),
    dict(name="Ground-truth hand + object", config="action/lstm-both_fpha-ho-gt"),
    dict(name="Single image", config="action/single-image_fpha-ho"),
    dict(name="Hand", config="action/lstm-hand_fpha-ho"),
    dict(name="Object", config="action/lstm-object_fpha-ho"),
    dict(name="Hand + object", config="action/lstm-both_fpha-ho"),
    dict(name="Hand + object + interaction", config="action/lstm_fpha-ho"),
]
