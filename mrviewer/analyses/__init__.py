"""One module for each analysis. Being here gives it a command, a Python function and a form."""

import ast
from typing import TYPE_CHECKING

from mrviewer.core.plugins import first_line, member, member_names, unimported

if TYPE_CHECKING:
    from mrviewer.analyses.base import Analysis

COMMANDS = member_names(__name__)


def declaration(command: str) -> "type[Analysis]":
    classes = (item for item in vars(member(__name__, command)).values() if isinstance(item, type))
    return next(item for item in classes if getattr(item, "command", None) == command)


def summary(command: str) -> str:
    """The first line of the declaration's docstring, without importing it."""
    return next(
        first_line(node)
        for node in unimported(__name__, command).body
        if isinstance(node, ast.ClassDef)
        for line in node.body
        if isinstance(line, ast.Assign | ast.AnnAssign) and getattr(line.value, "value", None) == command
    )
