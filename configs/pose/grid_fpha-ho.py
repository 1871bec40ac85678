# The estimator behind H+O's Table 1, and Table 3's last row: hand, object and classes.
_base_ = "grid_fpha.py"

dataset = dict(subset="hand-object")
model = dict(slots=["right", "object"])
