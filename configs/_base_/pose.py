_base_ = "runtime.py"

task = "pose"
train_dataloader = dict(num_workers="auto")
test_dataloader = dict(batch_size=8, num_workers="auto")
