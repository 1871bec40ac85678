# H+O's Table 4. Train with --data-root at SynthHands, and test with it at EgoDexter.
_base_ = "../_base_/grid.py"

data_root = "data/synthhands"
dataset = dict(type="SynthHands", backgrounds="backgrounds", cutouts=None)
test_dataset = dict(type="EgoDexter", object_poses=None)
model = dict(slots=["left", "object"], classes=False)
