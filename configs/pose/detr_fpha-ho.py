_base_ = "detr_fpha.py"

dataset = dict(subset="hand-object")
model = dict(slots=["right", "object"])
