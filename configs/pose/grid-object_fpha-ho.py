# H+O's Table 3: object only.
_base_ = "grid_fpha-ho.py"

model = dict(slots=["object"], classes=False)
