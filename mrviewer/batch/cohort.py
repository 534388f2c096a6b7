"""A cohort table and a recipe, checked whole and turned into one job for each subject."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mrviewer.analyses.base import Parameter
from mrviewer.batch.bids import PREVIOUS, bids_table
from mrviewer.batch.recipe import COLUMN, Recipe, changed_values, columns_in
from mrviewer.batch.subject import File, Job, Output
from mrviewer.core.errors import InputError
from mrviewer.core.harmless_names import harmless_part
from mrviewer.core.step import Step
from mrviewer.core.table import Table, folded
from mrviewer.io.addresses import split_address
from mrviewer.io.formats.tables import read_table

_SUBJECT = ("subject", "subject_id", "participant_id", "participant", "case", "id")
_VISIT = ("session", "session_id", "visit")
_SUMMARYS_OWN = ("subject", "status", "reason")
_IDENTIFIER = re.compile(
    r"^(patient|name|initials|dob|mrn|ssn|nhs.*|born)$|(patient|first|last|full|given|family|sur|fore|subject)name"
    r"|(patient|hospital|record|insurance|accession)(id|no|number)|birth|address|postcode|phone|email"
)
_PATH = re.compile(
    r"[/\\].*[/\\]|\.(nii|dcm|gz|mgz|nrrd|mha|mhd|hdr|par|mnc)\b|[^\W\d]{2}.*[/\\]\w{3}", re.IGNORECASE
)


@dataclass(frozen=True)
class Cohort:
    """`about` has a row for each job: who it is, and those of the table's columns that may be passed on."""

    jobs: tuple[Job, ...]
    about: Table
    withheld: tuple[str, ...] = ()


def read_cohort(path: Path, recipe: Recipe, output: Path, *, keep_identifiers: bool) -> Cohort:
    file_columns = recipe.columns(of_files=True)
    if path.is_dir():
        pairs = any(name.startswith(PREVIOUS) for name in file_columns)
        table, base = bids_table(path, pairs=pairs), path.absolute()
    else:
        table, base = read_table(path), path.absolute().parent
    wanted = (*file_columns, *recipe.columns(of_files=False))
    cells = {name: table.texts(name, required=False) for name in wanted}
    keys = [name for name in (_first(table, _SUBJECT), _first(table, _VISIT)) if name is not None]
    subjects = _subjects(table, keys)
    jobs = []
    for row, subject in enumerate(subjects):
        filler = _Filler(recipe, base, table, row, {name: texts[row] for name, texts in cells.items()})
        try:
            jobs.append(Job(subject, output / subject, tuple(map(filler.step, recipe.steps))))
        except _Unusable as problem:
            jobs.append(Job(subject, output / subject, (), str(problem)))

    inputs = (str(item) for parameter, item in recipe.items() if parameter.is_input)
    whole_paths = {table.find(item.strip("{}")) for item in inputs if COLUMN.fullmatch(item)}
    others = [at for at, name in enumerate(table.columns) if name not in keys[:1] and at not in whole_paths]
    in_paths = set(map(table.find, set(file_columns) - set(keys)))
    private = [] if keep_identifiers else [at for at in others if _may_identify(table, at, at in in_paths)]
    kept = [at for at in others if at not in private and folded(table.columns[at]) not in _SUMMARYS_OWN]
    names = table.texts(keys[0]) if _first(table, _SUBJECT) else subjects
    about = Table(
        ("subject", *(table.columns[at] for at in kept)),
        tuple((name, *(row[at] for at in kept)) for name, row in zip(names, table.rows, strict=True)),
    )
    return Cohort(tuple(jobs), about, tuple(table.columns[at] for at in private))


def _first(table: Table, names: tuple[str, ...]) -> str | None:
    return next((table.columns[at] for at in map(table.find, names) if at is not None), None)


def _subjects(table: Table, keys: list[str]) -> list[str]:
    """A folder's name for each row."""
    if _first(table, _SUBJECT) is None:
        return [f"subject_{row:0{len(str(len(table.rows)))}}" for row in range(1, len(table.rows) + 1)]
    parts = zip(table.texts(keys[0]), *(table.texts(key, required=False) for key in keys[1:]), strict=True)
    names = [re.sub(r"[^\w-]", "_", "_".join(filter(None, each)))[:80] for each in parts]
    seen: dict[str, int] = {}
    for row, name in enumerate(names):
        if seen.setdefault(name.casefold(), row) != row:
            raise InputError(
                f"{table.place(row)}: subject {name} is in an earlier row too. Give each row its own subject,"
                " or add a column called session."
            )
    return names


def _may_identify(table: Table, column: int, names_files: bool) -> bool:
    """Files and folders are often named after patients. So is a part of a path that differs in every row."""
    cells = [str(row[column]) for row in table.rows]
    if names_files and len(set(cells)) == len(cells) and any(harmless_part(cell) != cell for cell in cells):
        return True
    return bool(_IDENTIFIER.search(folded(table.columns[column]))) or any(map(_PATH.search, cells))


class _Unusable(Exception):
    """What is wrong with one row, in words that hold no path."""


@dataclass(frozen=True)
class _Filler:
    recipe: Recipe
    base: Path
    table: Table
    row: int
    cells: dict[str, str]

    def step(self, step: Step) -> Step:
        return Step(step.name, step.command, changed_values(step, self._item))

    def _item(self, parameter: Parameter, item: Any) -> Any:
        if not isinstance(item, str) or parameter.is_choice(item):
            return item
        columns = columns_in(item)
        if empty := [name for name in columns if not self.cells[name]]:
            raise _Unusable(f"{empty[0]} has no value.")
        text = COLUMN.sub(lambda found: self.cells[found[1]], item)
        if not parameter.is_input:
            return self._number(columns[0]) if columns and parameter.role in ("number", "integer") else text
        if not columns and self.recipe.is_output(item):
            return Output(*item.split("/", 1))
        # A table made on Windows should work on a Linux cluster.
        base = self.base if columns else self.recipe.path.parent
        address = base / Path(text.replace("\\", "/")).expanduser()
        label = item.strip("{}") if COLUMN.fullmatch(item) else Path(item).name if columns else parameter.name
        if split_address(address)[0].exists():
            return File(str(address), label)
        if columns:
            raise _Unusable(f"{label}: there is no such file.")
        raise InputError(f"{self.recipe.path}: there is no file {address}, and no step makes {item}.")

    def _number(self, column: str) -> float:
        try:
            return self.table.number(column, self.row)
        except InputError as error:
            raise _Unusable(str(error).removeprefix(f"{self.table.place(self.row)}: ")) from None
