# For your own data: see docs/own-data.md.
_base_ = ["../_base_/fast_classifier.py", "../_base_/custom.py"]

timeline = True
