_base_ = ["../_base_/vit.py", "../_base_/fpha.py"]

keypoints_from = "labels"
model = dict(inputs=["right"])
