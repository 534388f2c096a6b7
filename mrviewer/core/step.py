"""A request for one analysis, before its inputs have been looked up."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Step:
    """One analysis of a demo or a recipe.

    In a demo's `values`, an input is the key of a simulated map, table or document, or `STEP/KEY` for one
    that an earlier step made.
    """

    name: str
    command: str
    values: dict[str, Any]

    def items(self) -> list[Any]:
        """Every value, with lists opened up."""
        return [
            item for value in self.values.values() for item in (value if isinstance(value, list) else [value])
        ]
