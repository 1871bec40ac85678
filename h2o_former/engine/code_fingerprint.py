"""A hash of the source code behind a result, so that a stored result is not reused after an edit."""

import ast
import functools
import importlib.util
import site
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

from h2o_former.io.hashing import digest, file_sha256

_PACKAGE = Path(__file__).resolve().parents[1]
# The package's folders whose code can change each kind of result. Classifiers are not among the first,
# so editing one does not empty the keypoint cache.
ESTIMATING_CODE = ("geometry", "structures", "io", "datasets/frames", "models/estimators", "inference")
TRAINING_CODE = ("geometry", "structures", "io", "datasets", "models", "engine", "inference", "tasks")
SCORING_CODE = ("evaluation",)


@functools.cache
def file_digest(path: Path) -> str:
    """Read once in each process, as the code itself is."""
    return file_sha256(path)


def code_fingerprint(package_parts: Iterable[str], user_modules: Iterable[ModuleType]) -> str:
    """Args:
    package_parts: Folders of this package, such as "models/estimators".
    user_modules: These count with the user's other modules that they import. This package's are skipped.
    """
    ours = sorted(path for part in package_parts for path in (_PACKAGE / part).rglob("*.py"))
    theirs: dict[ModuleType, str] = {}
    waiting = list(user_modules)
    while waiting:
        module = waiting.pop()
        if module in theirs or _top_package(module) == _PACKAGE.name:
            continue
        if path := _source_file(module):
            theirs[module] = file_digest(path)
            waiting += [other for other in _imports(module, path) if _is_users(other, module)]
        else:  # Code typed into a notebook has no file, so its results are never reused.
            theirs[module] = uuid.uuid4().hex
    return digest([list(map(file_digest, ours)), sorted(theirs.values())])


def _top_package(module: ModuleType) -> str:
    return module.__name__.split(".")[0]


def _source_file(module: ModuleType) -> Path | None:
    name = getattr(module, "__file__", None)
    return Path(name).resolve() if name and name.endswith(".py") and Path(name).is_file() else None


def _imports(module: ModuleType, path: Path) -> Iterator[ModuleType]:
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (module.__package__ or not node.level):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return (sys.modules[name] for name in names if sys.modules.get(name))


def _is_users(module: ModuleType, importer: ModuleType) -> bool:
    """False for installed libraries, unless the importer is part of the same one."""
    path = _source_file(module)
    if path is None:
        return False
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    installed = any(path.is_relative_to(Path(folder).resolve()) for folder in libraries)
    return not installed or _top_package(module) == _top_package(importer)
