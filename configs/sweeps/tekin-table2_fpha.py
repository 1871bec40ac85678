# H+O's Table 2. Without --pose, the estimator is trained first.
task = "sweep"
estimator = "pose/grid_fpha"
split = "test"
cells = [
    dict(name="HP", config="action/lstm-hp_fpha"),
    dict(name="HP + AC", config="action/lstm-hp-ac_fpha"),
    dict(name="HP + AC + OC", config="action/lstm-hp-ac-oc_fpha"),
]
