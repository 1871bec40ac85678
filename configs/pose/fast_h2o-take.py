# A short schedule for one take of a few hundred frames.
_base_ = "fast_h2o.py"

data_root = "data/h2o-take"
augment = dict(flip=0.0)
train_dataloader = dict(batch_size=8)
train_cfg = dict(max_epochs=70, val_interval=5)
default_hooks = dict(checkpoint=dict(interval=5))
