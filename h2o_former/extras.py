"""Libraries that only some commands need."""

import importlib.util

from h2o_former.errors import InputError


def require_extra(module: str, extra: str, needed_by: object) -> None:
    if importlib.util.find_spec(module) is None:
        raise InputError(f'{needed_by}: needs {module}; run pip install ".[{extra}]" in the checkout')
