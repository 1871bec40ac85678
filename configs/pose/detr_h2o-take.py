# A short schedule for one take of a few hundred frames, at that take's own size.
_base_ = "detr_h2o.py"

data_root = "data/h2o-take"
model = dict(image_size=(455, 256), detr_weights="facebook/detr-resnet-50")  # COCO
augment = dict(flip=0.0)
train_dataloader = dict(batch_size=2)
train_cfg = dict(max_epochs=3, val_interval=3)
param_scheduler = [dict(type="WarmupCosineLR", warmup=0.03, by_epoch=False)]
