import struct

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from h2o_former.errors import InputError
from h2o_former.models.estimators.grid.darknet import ConvBlock, Darknet19

# (filters, kernel) of each convolution in Table 5's layers 0 to 22.
CONVOLUTIONS = [
    (32, 3), (64, 3), (128, 3), (64, 1), (128, 3), (256, 3), (128, 1), (256, 3), (512, 3),
    (256, 1), (512, 3), (256, 1), (512, 3), (1024, 3), (512, 1), (1024, 3), (512, 1), (1024, 3),
]  # fmt: skip


@pytest.fixture(scope="module")
def network():
    return Darknet19()


@pytest.mark.parametrize("header", [struct.pack("<4i", 0, 1, 0, 7), struct.pack("<3iq", 0, 2, 0, 7)])
def test_weights_land_in_their_layers(network, tmp_path, header):
    rng, written, inputs = np.random.default_rng(len(header)), [], 3
    for filters, kernel in CONVOLUTIONS:
        shapes = [filters] * 4 + [(filters, inputs, kernel, kernel)]
        written.append([rng.random(shape, np.float32) for shape in shapes])
        inputs = filters
    path = tmp_path / "darknet19_448.conv.23"
    path.write_bytes(b"".join([header, *(array.tobytes() for layer in written for array in layer)]))
    network.load_weights(path)
    path.unlink()
    blocks = [layer for layer in network.layers if isinstance(layer, ConvBlock)]
    for block, (biases, scales, means, variances, kernels) in zip(blocks, written, strict=True):
        assert np.array_equal(block.norm.bias.detach(), biases)
        assert np.array_equal(block.norm.weight.detach(), scales)
        assert np.array_equal(block.norm.running_mean, means)
        assert np.array_equal(block.norm.running_var, variances)
        assert np.array_equal(block.conv.weight.detach(), kernels)


@pytest.mark.parametrize("size", [0, 3, 1000])
def test_a_file_of_the_wrong_size(network, tmp_path, size):
    (tmp_path / "w").write_bytes(bytes(size))
    with pytest.raises(
        InputError, match=f"w: not darknet19_448.conv.23: {size:,} bytes, expected 79,327,120"
    ):
        network.load_weights(tmp_path / "w")


def test_a_block_leaks_a_tenth():
    block = ConvBlock(1, 1, 1).eval()
    torch.nn.init.ones_(block.conv.weight)
    assert block(torch.tensor([[[[-2.0, 3.0]]]])).flatten().tolist() == pytest.approx([-0.2, 3], abs=1e-4)


def test_the_maps_are_those_of_table_5_and_every_layer_learns():
    torch.manual_seed(0)
    network, images = Darknet19(), torch.randint(256, (2, 64, 96, 3), dtype=torch.uint8)
    kernels = [layer.conv.weight for layer in network.layers if isinstance(layer, ConvBlock)]
    maps = [images.permute(0, 3, 1, 2) / 255]
    for number, kernel in enumerate(kernels):
        pooled = F.max_pool2d(maps[-1], 2) if number in (1, 2, 5, 8, 13) else maps[-1]
        normalised = F.batch_norm(F.conv2d(pooled, kernel, padding="same"), None, None, training=True)
        maps.append(torch.maximum(normalised, 0.1 * normalised))
    fine, coarse = network(images)
    torch.testing.assert_close([fine, coarse], [maps[13], maps[18]], atol=2e-3, rtol=0)
    assert all(gradient.any() for gradient in torch.autograd.grad(coarse.sum(), kernels))
