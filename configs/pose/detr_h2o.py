# Cho and Baek's estimator.
_base_ = ["../_base_/detr.py", "../_base_/h2o.py"]
