# A short schedule for a few videos. This backbone did best on the training scenes that were left out.
_base_ = "fast_egodex.py"

data_root = "data/egodex-sample"
model = dict(image_size=(320, 192), backbone="convnext_atto.d2_in1k", frozen_stride=16)
train_dataloader = dict(batch_size=16)
train_cfg = dict(max_epochs=5, val_interval=5)
