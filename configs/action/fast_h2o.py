_base_ = ["../_base_/fast_classifier.py", "../_base_/h2o.py"]
