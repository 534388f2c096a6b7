"""A recipe: analyses in order, whose inputs name a cohort's columns, earlier steps' outputs or files."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mrviewer.analyses import COMMANDS, declaration
from mrviewer.analyses.base import Parameter
from mrviewer.core.errors import InputError
from mrviewer.core.step import Step
from mrviewer.io.formats.text import read_document

FORMAT = 1
COLUMN = re.compile(r'\{([^{}"]+)\}')


@dataclass(frozen=True)
class Recipe:
    path: Path
    steps: tuple[Step, ...]

    def items(self) -> list[tuple[Parameter, Any]]:
        """Every value that a step is given, one at a time."""
        return [
            (parameter, item)
            for step in self.steps
            for parameter in declaration(step.command).parameters()
            for item in parameter.listed(step.values.get(parameter.name))
        ]

    def columns(self, *, of_files: bool) -> list[str]:
        """The columns that the steps take their files, or their other values, from."""
        items = (item for parameter, item in self.items() if parameter.is_input == of_files)
        return list(dict.fromkeys(name for item in items for name in columns_in(item)))

    def is_output(self, item: str) -> bool:
        step, _, key = item.partition("/")
        is_step = any(each.name == step for each in self.steps)
        return is_step and bool(key) and not key.endswith((".nii", ".gz"))


def changed_values(step: Step, change: Callable[[Parameter, Any], Any]) -> dict[str, Any]:
    """The step's values in their fields' order, with each item changed."""
    given = (each for each in declaration(step.command).parameters() if each.name in step.values)
    return {each.name: each.mapped(step.values[each.name], partial(change, each)) for each in given}


def columns_in(item: Any) -> list[str]:
    return COLUMN.findall(item) if isinstance(item, str) else []


def read_recipe(path: Path) -> Recipe:
    try:
        content = tomllib.loads(read_document(path).text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: this is not valid TOML ({error}).") from None
    version, tables = content.pop("version", FORMAT), content.pop("step", None)
    if version not in (FORMAT, str(FORMAT)):
        raise InputError(f"{path}: this recipe has version {version}, which needs a newer mrviewer.")
    if not tables or not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        raise InputError(f"{path}: a recipe needs at least one [[step]].")
    if content:
        raise InputError(f"{path}: '{next(iter(content))}' is outside any [[step]].")
    steps: list[Step] = []
    for number, table in enumerate(tables, 1):
        try:
            steps.append(_step(table, steps))
        except InputError as error:
            raise InputError(f"{path}, step {number}: {error}") from None
    recipe = Recipe(path.absolute(), tuple(steps))
    _require_order(recipe)
    return recipe


def _step(table: dict[str, Any], earlier: list[Step]) -> Step:
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    command = str(values.pop("command", "")).lower().replace("_", "-")
    if command not in COMMANDS:
        raise InputError(f"its command must be one of {', '.join(COMMANDS)}.")
    name = str(values.pop("name", command))
    if not re.fullmatch(r"\w[\w-]{0,79}", name):
        raise InputError(f"the name '{name}' is for a folder, so it may hold only letters, digits, - and _.")
    if any(step.name.casefold() == name.casefold() for step in earlier):
        raise InputError(f"an earlier step is also called {name}. Give each its own name.")
    analysis = declaration(command)
    known = {parameter.name: parameter for parameter in analysis.parameters()}
    if unknown := values.keys() - known.keys():
        raise InputError(f"{command} has no option {min(unknown)}. It has {', '.join(known)}.")
    later = {key for key, value in values.items() if known[key].is_input or columns_in(value)}
    analysis.check(values, later)
    return Step(name, command, values)


def _require_order(recipe: Recipe) -> None:
    for at, step in enumerate(recipe.steps):
        so_far = Recipe(recipe.path, recipe.steps[:at])
        for parameter, item in Recipe(recipe.path, (step,)).items():
            if parameter.is_input and recipe.is_output(str(item)) and not so_far.is_output(item):
                raise InputError(f"{recipe.path}, step {at + 1}: {item} is not made until a later step.")
