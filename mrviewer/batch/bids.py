"""A BIDS folder as a cohort table: a row for each session, and a column for each kind of scan."""

import re
from collections import defaultdict
from pathlib import Path

from mrviewer.core.errors import InputError
from mrviewer.core.table import Cell, Table
from mrviewer.core.volume import Source
from mrviewer.io.formats.tables import read_table

PREVIOUS = "previous_"


def bids_table(root: Path, *, pairs: bool) -> Table:
    """`T1w` is a session's T1, and `previous_T1w` that of the one before. `pairs` leaves first visits out.

    Where a session has several, `T1w` is empty, and each has a column of its own such as `run-1_T1w`.
    """
    listed = root / "participants.tsv"
    people = _by_first_column(listed)
    rows: list[dict[str, Cell]] = []
    for person in sorted(folder for folder in root.glob("sub-*") if folder.is_dir()):
        visits = _by_first_column(person / f"{person.name}_sessions.tsv")
        earlier: dict[str, str] | None = None
        for folder in _in_order([each for each in person.glob("ses-*") if each.is_dir()], visits) or [person]:
            scans = _scans(folder, root)
            row: dict[str, Cell] = {"subject": person.name}
            if folder != person:
                row["session"] = folder.name
            row |= people.get(person.name, {}) | visits.get(folder.name, {}) | scans
            if earlier is not None or not pairs:
                rows.append(row | {PREVIOUS + kind: path for kind, path in (earlier or {}).items()})
            earlier = scans
    if not rows:
        missing = "subject with two sessions" if pairs else "folder named sub-…"
        raise InputError(f"{root}: there is no {missing} here. Give a BIDS folder or a cohort table.")
    columns = tuple(dict.fromkeys(name for row in rows for name in row))
    cells = tuple(tuple(row.get(name, "") for name in columns) for row in rows)
    return Table(columns, cells, name=root.name, source=Source(root, ""))


def _by_first_column(path: Path) -> dict[str, dict[str, Cell]]:
    if not path.exists():
        return {}
    table = read_table(path)
    return {str(row[0]): dict(zip(table.columns[1:], row[1:], strict=True)) for row in table.rows}


def _in_order(sessions: list[Path], visits: dict[str, dict[str, Cell]]) -> list[Path]:
    """By time if every session has one, and otherwise by name, with ses-2 before ses-10."""
    times = {each: str(visits.get(each.name, {}).get("acq_time", "")) for each in sessions}
    if all(time[:1].isdigit() for time in times.values()):
        return sorted(sessions, key=times.__getitem__)
    return sorted(sessions, key=lambda each: re.sub(r"\d+", lambda digits: digits[0].zfill(12), each.name))


def _scans(session: Path, root: Path) -> dict[str, str]:
    found: defaultdict[str, set[str]] = defaultdict(set)
    exact: dict[str, str] = {}
    for file in sorted([*session.glob("*/sub-*.nii"), *session.glob("*/sub-*.nii.gz")]):
        parts = [part for part in file.name.split(".")[0].split("_") if not part.startswith(("sub-", "ses-"))]
        if parts:
            exact["_".join(parts)] = path = str(file.relative_to(root))
            found[parts[-1]].add(path)
    return {kind: paths.pop() for kind, paths in found.items() if len(paths) == 1} | exact
