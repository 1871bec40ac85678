_base_ = ["pose.py", "tekin_schedule.py"]

model = dict(
    type="GridEstimator",
    image_size=(416, 416),
    backbone="darknet19",
    pretrained=True,
    darknet_weights="data/darknet19_448.conv.23",  # ImageNet-1k
    slots=["left", "right", "object"],
    classes=True,
)
augment = dict(hue=0.5, saturation=0.5, exposure=0.5, shift=0.1)
