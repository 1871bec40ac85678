# The fast head on DINOv2, for benchmark runs on a GPU.
_base_ = "fast_h2o.py"

model = dict(
    image_size=(504, 280),  # Whole patches of 14 pixels.
    backbone="vit_small_patch14_dinov2.lvd142m",  # LVD-142M, which the H2O challenge's rules do not allow.
    frozen_stride=0,
)
train_dataloader = dict(batch_size=32)
# A transformer forgets its pretraining sooner than a convolutional network does.
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.01))))
