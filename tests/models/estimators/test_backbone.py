import pytest
import timm
import torch
import torch.nn.functional as F

from h2o_former.errors import ConfigError
from h2o_former.models.estimators.backbone import Backbone
from h2o_former.models.estimators.resampling import DeterministicResampling

FAMILIES = [
    "test_resnet",
    "test_convnext",
    "test_efficientnet",
    "regnetx_002",
    "test_vit",
    "swin_tiny_patch4_window7_224",
    "pvt_v2_b0",
]


@pytest.mark.parametrize("name", FAMILIES)
def test_any_family_gives_a_map_at_each_stride_and_trains(name):
    backbone = Backbone(name, (104, 72), [8, 16, 32], frozen_stride=4)
    maps = backbone(torch.randint(256, (2, 72, 104, 3), dtype=torch.uint8))
    assert [each.shape[1] for each in maps] == backbone.channels
    for each, (rows, columns) in zip(maps, [(9, 13), (4.5, 6.5), (2.25, 3.25)], strict=True):
        assert each.shape[2:] == pytest.approx((rows, columns), abs=0.8)
    maps[-1].square().sum().backward()
    assert any(p.grad is not None and p.grad.any() for p in backbone.parameters())


def test_a_transformers_map_is_timms_own_patch_tokens_in_their_places():
    backbone = Backbone("test_vit", (96, 64), [16]).eval()
    theirs = timm.create_model("test_vit", dynamic_img_size=True, num_classes=0).eval()
    theirs.load_state_dict(backbone.network.model.state_dict(), strict=False)
    theirs.norm = torch.nn.Identity()
    images = torch.randint(256, (2, 64, 96, 3), dtype=torch.uint8)
    tokens = theirs.forward_features(images.permute(0, 3, 1, 2) / 127.5 - 1)[:, 1:]
    torch.testing.assert_close(backbone(images)[0], tokens.mT.unflatten(2, (4, 6)), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["resnet19", "hf-hub:someone/model", "resnet18.no_such_tag"])
def test_an_unknown_name_gets_one_line(name):
    with pytest.raises(ConfigError, match=r"^model\.backbone: timm (has no|cannot build) [^\n]*$"):
        Backbone(name, (96, 64), [8])


def test_deterministic_resampling_equals_torchs_own():
    maps, settings = torch.randn(1, 4, 9, 9), dict(size=(5, 12), mode="bicubic", antialias=True)
    with DeterministicResampling():
        ours = F.interpolate(maps, **settings)
    torch.testing.assert_close(ours, F.interpolate(maps, **settings))
