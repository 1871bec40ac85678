# The demo's estimator.
_base_ = "fast_h2o.py"

data_root = "work_dirs/demo/data"
model = dict(image_size=(256, 144))
augment = dict(flip=0.0)
train_dataloader = dict(batch_size=16)
test_dataloader = dict(batch_size=32)
train_cfg = dict(max_epochs=3, val_interval=1)
