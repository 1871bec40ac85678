import pytest
import torch

from h2o_former.models.estimators.fast import FastEstimator
from h2o_former.models.estimators.folding import folded
from h2o_former.structures.labels import H2O_LABELS


@pytest.mark.parametrize(
    ("backbone", "folds"),
    [("mobilenetv4_conv_small", True), ("test_resnet", True), ("resnetv2_18", False), ("test_vit", True)],
)
def test_folding_keeps_the_result(backbone, folds):
    torch.manual_seed(0)
    network = FastEstimator(H2O_LABELS, (96, 64), backbone, pretrained=False, width=32)
    images = torch.randint(256, (4, 64, 96, 3), dtype=torch.uint8)
    with torch.no_grad():
        for _ in range(10):
            network(images)  # Gives the norms statistics of their own.
        expected = network.eval()(images)
        quick = folded(network, torch.float32)
        torch.testing.assert_close(quick(images), expected, atol=1e-3, rtol=1e-3)
        assert any(isinstance(layer, torch.nn.BatchNorm2d) for layer in quick.modules()) != folds
        with torch.autocast("cpu"):
            uncast = quick(images)
        cast = folded(network, torch.bfloat16)
        with torch.autocast("cpu"):
            torch.testing.assert_close(cast(images), uncast)
