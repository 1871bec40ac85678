_base_ = "runtime.py"

task = "action"
keypoints_from = "estimator"
out_of_fold = 0
timeline = False
augment = dict()
test_augment = dict()
# Clips are in memory and batched at once, so workers would only add delay.
test_dataloader = dict(batch_size=64, num_workers=0)
