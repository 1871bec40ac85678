import copy

import pytest
import torch
from mmengine.optim import build_optim_wrapper

from h2o_former.engine.config_files import load_config
from h2o_former.engine.metadata import Metadata
from h2o_former.engine.optimizer import build_optimizer
from h2o_former.structures.labels import H2O_LABELS
from h2o_former.tasks.base import task_for
from tests.small_models import ESTIMATORS, frame_batch


def settings_by_name(network, optimizer):
    groups = {p: (g["lr"], g["weight_decay"]) for g in optimizer.param_groups for p in g["params"]}
    return {name: groups[p] for name, p in network.named_parameters() if p.requires_grad}


@pytest.mark.parametrize("name", ["fast", "detr", "large"])
def test_shipped_estimators_have_few_groups(name):
    config = load_config(f"pose/{name}_h2o", {"model.image_size": (112, 56)})
    network = task_for(config).build_network(config, H2O_LABELS, Metadata())
    optimizer = build_optimizer(network, config.optim_wrapper, torch.float32).optimizer
    assert len(optimizer.param_groups) <= 8
    if name == "large":
        settings = settings_by_name(network, optimizer)
        assert {decay for key, (_, decay) in settings.items() if "norm" in key or key.endswith("bias")} == {0}


def test_a_step_of_large_moves_all_of_its_transformer_at_its_own_low_rate():
    """With Nesterov momentum, Adam's first step is 1.9 times its rate, whatever the gradient's size."""
    torch.manual_seed(0)
    config = load_config("pose/large_h2o", {"model.backbone": "test_vit", "model.image_size": (96, 64)})
    network = task_for(config).build_network(config, H2O_LABELS, Metadata())
    before = copy.deepcopy(network.state_dict())
    wrapper = build_optimizer(network, config.optim_wrapper, torch.float32)
    wrapper.update_params(sum(network.loss(frame_batch()).values()))
    moved = {name: (value - before[name]).abs().max().item() for name, value in network.named_parameters()}
    backbone = [moved[name] for name in moved if name.startswith("backbone") and name.endswith("weight")]
    assert len(backbone) > 30 and backbone == pytest.approx([1.9 * 4e-5] * len(backbone), rel=0.05)
    assert moved["locate.weight"] == pytest.approx(1.9 * 4e-3, rel=0.05)


def step(network, wrapper, seed):
    torch.manual_seed(seed)
    for parameter in network.parameters():
        parameter.grad = torch.randn_like(parameter) if parameter.requires_grad else None
    wrapper.optimizer.step()


def test_a_state_saved_with_a_group_for_each_tensor_resumes():
    """Version 1 stored the state of mmengine's own optimiser, which is also the reference for the rates."""
    config, network = load_config("pose/detr_h2o").optim_wrapper, ESTIMATORS["detr"]()
    theirs = build_optim_wrapper(network, {key: value for key, value in config.to_dict().items() if value})
    step(network, theirs, seed=0)
    resumed = copy.deepcopy(network)
    ours = build_optimizer(resumed, config, torch.float32)
    ours.resume(copy.deepcopy(theirs.state_dict()))
    step(network, theirs, seed=1)
    step(resumed, ours, seed=1)
    assert settings_by_name(resumed, ours.optimizer) == settings_by_name(network, theirs.optimizer)
    torch.testing.assert_close(resumed.state_dict(), network.state_dict())


@pytest.mark.parametrize("name", ["action/fast_h2o", "pose/fast_h2o"])
def test_muon_takes_the_same_step_without_bf16(name, monkeypatch):
    config, changes = load_config(name).optim_wrapper, []
    for quick in (True, False):
        monkeypatch.setattr("h2o_former.engine.muon.has_quick_bf16", lambda _, quick=quick: quick)
        layer = torch.nn.Linear(16, 8, bias=False)
        torch.nn.init.zeros_(layer.weight)
        layer.weight.grad = torch.randn(8, 16, generator=torch.Generator().manual_seed(0))
        build_optimizer(layer, config, torch.float32).step()
        changes.append(layer.weight.detach())
    assert 0 < (changes[0] - changes[1]).norm() < 0.05 * changes[0].norm()


def test_the_head_of_fast_gets_orthogonal_steps_and_its_backbone_does_not():
    config, network = load_config("pose/fast_h2o").optim_wrapper, torch.nn.Module()
    network.head, network.backbone = (torch.nn.Conv2d(4, 8, 3, bias=False) for _ in range(2))
    rows = torch.randn(8, 36, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, -1, 8)[:, None]
    for parameter in network.parameters():
        parameter.grad = rows.view_as(torch.nn.init.zeros_(parameter))
    build_optimizer(network, config, torch.float32).step()
    # Orthogonal, and scaled to a root mean square of 0.2 times the rate. The iteration is only approximate.
    singular = torch.linalg.svdvals(network.head.weight.detach().flatten(1))
    assert singular.tolist() == pytest.approx([0.2 * 4e-3 * 36**0.5] * 8, rel=0.35)
    torch.testing.assert_close(
        network.backbone.weight.flatten(1), -1.9 * 4e-4 * rows.sign(), atol=0, rtol=0.01
    )
