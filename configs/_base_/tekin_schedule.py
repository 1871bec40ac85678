# H+O's schedule for both stages. The paper names no momentum or weight decay; these are YOLOv2's.
train_dataloader = dict(batch_size=16, num_workers="auto")
train_cfg = dict(max_epochs=200, val_interval=5)
optim_wrapper = dict(optimizer=dict(type="SGD", lr=1e-4, momentum=0.9, weight_decay=5e-4))
param_scheduler = [dict(type="MultiStepLR", milestones=[80, 160], gamma=0.1)]
