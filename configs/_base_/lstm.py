_base_ = ["action.py", "tekin_schedule.py"]

model = dict(type="LSTMClassifier", inputs=["left", "right", "object"], interaction=True)
train_sampler = dict(kind="all")
test_sampler = dict(kind="all")
train_dataloader = dict(num_workers=0)
default_hooks = dict(checkpoint=dict(interval=5))
