_base_ = "action.py"

model = dict(type="FastClassifier", inputs=["left", "right", "object", "object_class"])
train_sampler = dict(kind="segment-random", segments=32)
test_sampler = dict(kind="uniform", segments=32)
augment = dict(
    crop=0.2,
    speed=0.2,
    rotation_deg=15,
    scale=0.1,
    shift_mm=40,
    hand_shape_mm=2,
    joint_noise_mm=15,
    depth_drift_mm=30,
    absent_frames=0.3,
    clean_clips=0.25,
    vary_faults=True,
)
train_dataloader = dict(batch_size=64, num_workers=0)
train_cfg = dict(max_epochs=160, val_interval=10)
optim_wrapper = dict(
    optimizer=dict(type="Muon", lr=1e-2, weight_decay=0.2, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [dict(type="WarmupCosineLR", warmup=0.05, by_epoch=False)]
default_hooks = dict(checkpoint=dict(interval=10))
