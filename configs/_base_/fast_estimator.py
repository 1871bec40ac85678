_base_ = "pose.py"

model = dict(
    type="FastEstimator",
    image_size=(512, 288),
    backbone="mobilenetv4_conv_small.e2400_r224_in1k",  # ImageNet-1k
    pretrained=True,
)
augment = dict(
    flip=0.5,
    pan_degrees=8,
    roll_degrees=15,
    zoom=0.2,
    look_away=0.04,
    empty=0.02,
    hue=0.05,
    saturation=0.3,
    exposure=0.3,
    contrast=0.2,
)
train_dataloader = dict(batch_size=64, num_workers="auto")
test_dataloader = dict(batch_size=16)
train_cfg = dict(max_epochs=50, val_interval=1)
optim_wrapper = dict(
    optimizer=dict(type="MuonWithAdamW", lr=4e-3, weight_decay=0.05, betas=(0.9, 0.99)),
    paramwise_cfg=dict(
        # Slowly and with AdamW, so that the backbone keeps what carries over to other scenes.
        custom_keys=dict(backbone=dict(lr_mult=0.1, use_fallback=1)),
        flat_decay_mult=0.0,
        norm_decay_mult=0.0,
        bias_decay_mult=0.0,
    ),
    clip_grad=dict(max_norm=5.0),
)
param_scheduler = [dict(type="WarmupCosineLR", warmup=0.03, by_epoch=False)]
average_weights = 0.1
