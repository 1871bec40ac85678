# H+O's interaction LSTM.
_base_ = ["../_base_/lstm.py", "../_base_/h2o.py"]
