_base_ = ["../_base_/fast_estimator.py", "../_base_/fpha.py"]

model = dict(slots=["right"])
augment = dict(flip=0.0)  # Only the right hand is annotated.
