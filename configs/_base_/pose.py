_base_ = "runtime.py"

task = "pose"
test_dataloader = dict(batch_size=8, num_workers="auto")
