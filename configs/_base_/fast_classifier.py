_base_ = "action.py"

model = dict(type="FastClassifier", inputs=["left", "right", "object", "object_class"])
train_sampler = dict(kind="segment-random", segments=32)
test_sampler = dict(kind="uniform", segments=32)
augment = dict(
    crop=0.2,
    speed=0.2,
    rotation_deg=15,
    scale=0.15,
    shift_mm=50,
    joint_noise_mm=12,
    depth_drift_mm=25,
    absent_frames=0.25,
    vary_faults=True,
    wrong_object=0.1,
)
train_dataloader = dict(batch_size=32, num_workers=0)
train_cfg = dict(max_epochs=150, val_interval=5)
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=2e-3, weight_decay=0.05, fused=True), clip_grad=dict(max_norm=1.0)
)
param_scheduler = [dict(type="WarmupCosineLR", warmup=0.05, by_epoch=False)]
default_hooks = dict(checkpoint=dict(interval=10))
