# A short schedule for one take of a few hundred frames.
_base_ = "fast_h2o.py"

data_root = "data/h2o-take"
# With one scene to fit, AdamW at one rate ended 1 to 3 mm better than shorter runs with Muon.
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=2e-3, fused=True),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=1.0))),
)
augment = dict(flip=0.0)
train_dataloader = dict(batch_size=8)
train_cfg = dict(max_epochs=45, val_interval=45)  # Too few validation frames to choose an epoch with.
default_hooks = dict(checkpoint=dict(interval=5))
