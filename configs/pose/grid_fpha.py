# The estimator behind H+O's Table 2: the hand, the verb and the noun.
_base_ = ["../_base_/grid.py", "../_base_/fpha.py"]

model = dict(slots=["right"])
