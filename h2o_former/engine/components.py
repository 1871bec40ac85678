"""The config's sections that name one of mmengine's classes: optimiser, schedulers, hooks and loggers."""

import inspect
from collections.abc import Iterator, Mapping

import mmengine.hooks
import mmengine.optim
import mmengine.visualization  # noqa: F401  (these fill its registries)
from mmengine.registry import HOOKS, OPTIMIZERS, PARAM_SCHEDULERS, VISBACKENDS

from h2o_former.engine import muon, schedule  # noqa: F401  (they register themselves)
from h2o_former.engine.config import Component, RunConfig, lookup
from h2o_former.registry import ConfigError, check_keys

_REGISTRIES = {
    "optim_wrapper.optimizer": OPTIMIZERS,
    "param_scheduler": PARAM_SCHEDULERS,
    "custom_hooks": HOOKS,
    "visualizer.vis_backends": VISBACKENDS,
}


def components_in(settings: Mapping[str, object]) -> Iterator[tuple[str, Component, type | None]]:
    """Each component's section, its settings, and its class if that is registered."""
    for section, registry in _REGISTRIES.items():
        listed = lookup(settings, section) or []
        for component in [listed] if isinstance(listed, dict) else listed:
            # Registry.get would import whatever a dotted name says.
            yield section, component, registry.module_dict.get(str(component.get("type")))


def check_components(config: RunConfig) -> None:
    """Refuse unknown classes and arguments now, since mmengine would fail on them with a traceback."""
    for section, component, component_class in components_in(config.to_dict()):
        if component_class is None:
            kind = _REGISTRIES[section].name
            raise ConfigError(f"{section}.type: mmengine has no {kind} named {component.get('type')!r}")
        check_keys(
            component, ["type", "priority", "convert_to_iter_based", *_arguments(component_class)], section
        )
    rate = config.optim_wrapper.optimizer.get("lr")
    if not (isinstance(rate, int | float) and rate > 0):
        raise ConfigError("optim_wrapper.optimizer.lr must be more than 0")


def _arguments(component_class: type) -> list[str]:
    """Those of its constructor and of its base classes' constructors, which it may pass them on to."""
    constructors = [
        vars(base)["__init__"] for base in component_class.__mro__[:-1] if "__init__" in vars(base)
    ]
    names = {name for constructor in constructors for name in inspect.signature(constructor).parameters}
    return sorted(names - {"self", "args", "kwargs"})
