_base_ = ["../_base_/fast_estimator.py", "../_base_/h2o.py"]
