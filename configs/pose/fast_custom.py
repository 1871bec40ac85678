# For your own data: see docs/own-data.md.
_base_ = ["../_base_/fast_estimator.py", "../_base_/custom.py"]

augment = dict(flip=0.0)  # Mirroring is right only if both hands are annotated.
train_dataloader = dict(batch_size=16)
