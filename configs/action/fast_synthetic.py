# The demo's classifier.
_base_ = "fast_h2o.py"

data_root = "work_dirs/demo/data"
train_sampler = dict(segments=12)
test_sampler = dict(segments=12)
train_cfg = dict(max_epochs=50)
train_dataloader = dict(batch_size=32)
