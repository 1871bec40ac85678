# Cho and Baek's classifier.
_base_ = ["../_base_/vit.py", "../_base_/h2o.py"]
