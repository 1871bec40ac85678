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


def test_a_step_of_large_moves_all_of_its_transformer_at_a_fiftieth_of_the_heads_rate():
    """Adam's first step moves a weight by its learning rate, whatever the size of its gradient."""
    torch.manual_seed(0)
    config = load_config("pose/large_h2o", {"model.backbone": "test_vit", "model.image_size": (96, 64)})
    network = task_for(config).build_network(config, H2O_LABELS, Metadata())
    before = copy.deepcopy(network.state_dict())
    wrapper = build_optimizer(network, config.optim_wrapper, torch.float32)
    wrapper.update_params(sum(network.loss(frame_batch()).values()))
    moved = {name: (value - before[name]).abs().max().item() for name, value in network.named_parameters()}
    backbone = [moved[name] for name in moved if name.startswith("backbone") and name.endswith("weight")]
    assert len(backbone) > 30 and backbone == pytest.approx([4e-5] * len(backbone), rel=0.05)
    assert moved["locate.weight"] == pytest.approx(2e-3, rel=0.05)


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


def test_muon_takes_the_same_step_without_bf16(monkeypatch):
    config, changes = load_config("action/fast_h2o").optim_wrapper, []
    for quick in (True, False):
        monkeypatch.setattr("h2o_former.engine.optimizer.has_quick_bf16", lambda _, quick=quick: quick)
        layer = torch.nn.Linear(16, 8, bias=False)
        torch.nn.init.zeros_(layer.weight)
        layer.weight.grad = torch.randn(8, 16, generator=torch.Generator().manual_seed(0))
        build_optimizer(layer, config, torch.float32).step()
        changes.append(layer.weight.detach())
    assert 0 < (changes[0] - changes[1]).norm() < 0.05 * changes[0].norm()
