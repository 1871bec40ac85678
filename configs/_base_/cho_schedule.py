# Cho and Baek give one schedule, which serves both of their stages.
train_dataloader = dict(batch_size=1, num_workers="auto")
train_cfg = dict(max_epochs=50, val_interval=1)
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=1e-4, weight_decay=1e-4, fused=True))
param_scheduler = [dict(type="MultiStepLR", milestones=[40], gamma=0.1)]
