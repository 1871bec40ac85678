"""Users' own readers and models."""

import functools
import importlib.util
import os
import sys
from pathlib import Path

from h2o_former.errors import InputError

VARIABLE = "H2O_FORMER_PLUGINS"


def load_plugins() -> None:
    """Run the files that the user's environment lists. A checkpoint never chooses what is imported."""
    for name in filter(None, os.environ.get(VARIABLE, "").split(os.pathsep)):
        _load(Path(name).resolve())


@functools.cache
def _load(path: Path) -> None:
    spec = importlib.util.spec_from_file_location(f"h2o_former_plugin_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"{path}: listed in {VARIABLE}, but not a Python file")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
