# H+O's Table 3: hand only.
_base_ = "grid_fpha-ho.py"

model = dict(slots=["right"], classes=False)
