# H+O's Table 3: hand and object, without the classes.
_base_ = "grid_fpha-ho.py"

model = dict(classes=False)
