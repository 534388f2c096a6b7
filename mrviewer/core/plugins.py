"""Packages in which each module is one more analysis, command, case or panel, with no list to keep."""

import ast
import pkgutil
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType


def member_names(package: str) -> tuple[str, ...]:
    """The package's modules, without importing them. `compare_priors.py` is `compare-priors`."""
    found = pkgutil.iter_modules(import_module(package).__path__)
    return tuple(each.name.replace("_", "-") for each in found if not each.ispkg and each.name != "base")


def _module(package: str, name: str) -> str:
    return f"{package}.{name.replace('-', '_')}"


def member(package: str, name: str) -> ModuleType:
    return import_module(_module(package, name))


def unimported(package: str, name: str) -> ast.Module:
    """A member's source, whose docstrings can be read in a fraction of the time that importing takes."""
    spec = find_spec(_module(package, name))
    assert spec and spec.origin
    return ast.parse(Path(spec.origin).read_bytes())


def first_line(node: ast.Module | ast.ClassDef) -> str:
    return (ast.get_docstring(node) or "").partition("\n")[0]
