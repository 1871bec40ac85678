# H+O's Table 3.
task = "sweep"
split = "test"
cells = [
    dict(name="Hand only", config="pose/grid-hand_fpha-ho"),
    dict(name="Object only", config="pose/grid-object_fpha-ho"),
    dict(name="Hand + object", config="pose/grid-both_fpha-ho"),
    dict(name="Hand + object + classes", config="pose/grid_fpha-ho"),
]
