"""Packages in which each module is one more analysis, command, case or panel, with no list to keep."""

import pkgutil
from importlib import import_module
from types import ModuleType


def member_names(package: str) -> tuple[str, ...]:
    """The package's modules, without importing them. `compare_priors.py` is `compare-priors`."""
    found = pkgutil.iter_modules(import_module(package).__path__)
    return tuple(each.name.replace("_", "-") for each in found if not each.ispkg and each.name != "base")


def member(package: str, name: str) -> ModuleType:
    return import_module(f"{package}.{name.replace('-', '_')}")
