# H+O's single-frame network, with a slot for each hand.
_base_ = ["../_base_/grid.py", "../_base_/h2o.py"]
