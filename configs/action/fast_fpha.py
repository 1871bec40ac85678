_base_ = ["../_base_/fast_classifier.py", "../_base_/fpha.py"]

model = dict(inputs=["right"])
