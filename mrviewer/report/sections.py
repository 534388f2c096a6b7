"""What a report says about a result, a folder of results or a workspace."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from mrviewer.analyses import COMMANDS, summary
from mrviewer.core.about import VERSION
from mrviewer.core.chart import Chart
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result, number_text, p_text
from mrviewer.core.table import Cell, Table
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.privacy.file_names import aliases, rewording
from mrviewer.io.results.reading import read_results, result_folders
from mrviewer.io.results.writing import Saved, describe_input
from mrviewer.report.blocks import Block, Heading, Text, cell_text
from mrviewer.report.key_images import MOST_FINDINGS, KeyImages, region_figure, scan_figure
from mrviewer.workspace.contents import Contents, Lost, is_lost, judged
from mrviewer.workspace.display import Display
from mrviewer.workspace.model import Workspace

_MOST_ROWS, _MOST_COLUMNS, _MOST_MEASURES = 60, 13, 10
_UNSET: tuple[object, ...] = (None, [], ())
_OTHER_PEOPLE = "held_out"  # A classifier's own cohort, row by row, has no place in one patient's report.
_TITLES = {"self_test": "Self-test", "qa": "QA"}


def _words(key: str) -> str:
    return _TITLES.get(key) or (key[:1].upper() + key[1:]).replace("_", " ").replace("-", " ")


def _table(key: str, table: Table) -> Iterator[Block]:
    rows = table.rows[:_MOST_ROWS]
    if key == "findings":
        at = table.columns.index("p")
        rows = tuple((*row[:at], p_text(float(row[at])), *row[at + 1 :]) for row in table.rows)
    yield Heading(table.name or _words(key), 2)
    columns = tuple(re.sub(r"_(ml|mm|s)$", r" (\1)", name).replace("_", " ") for name in table.columns)
    if rows and len(columns) > max(_MOST_COLUMNS, 4 * len(rows)):  # One case fits only on its side.
        names, *others = zip(columns, *rows, strict=True)
        yield Table(tuple(map(cell_text, names)), tuple(others))
        return
    yield Table(columns, rows) if rows else Text("None.")
    if len(rows) < len(table.rows):
        yield Text(f"Only the first {len(rows)} of {len(table.rows):,} rows. The CSV has all.", "muted")


def _measures(result: Result) -> Table:
    """A long list goes in two halves, side by side, so that it does not push the pictures off the page."""
    rows: list[tuple[Cell, ...]] = [(m.label, float(m.value), m.unit) for m in result.measures.values()]
    half = len(rows) if len(rows) <= _MOST_MEASURES else (len(rows) + 1) // 2
    halves = zip_longest(*filter(None, (rows[:half], rows[half:])), fillvalue=("", "", ""))
    folded = tuple(tuple(chain.from_iterable(parts)) for parts in halves)
    return Table(("Measure", "Value", "") * (len(folded[0]) // 3), folded)


def _value_text(value: Any) -> str:
    if isinstance(value, Mapping):
        centre = ", ".join(map(number_text, value.get("centre", ())))
        return f"{value.get('name')} ({value.get('outline')} at {centre} mm)"
    if isinstance(value, list | tuple):
        return ", ".join(map(_value_text, value))
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)


def _inputs_table(rows: list[tuple[str, dict[str, Any]]], first: str) -> Table:
    columns = {"name": "Name", "acquired": "Acquired", "sha256": "SHA-256"}
    used = [key for key in columns if any(item.get(key) for _, item in rows)]
    cells = ((lead, *(str(item.get(key) or "") for key in used)) for lead, item in rows)
    return Table((first, *map(columns.__getitem__, used)), tuple(cells))


def _reading_order(item: tuple[str, Table | Chart]) -> tuple[bool, bool]:
    """Self-tests come after the rest, and pages of numbers last."""
    key, part = item
    return isinstance(part, Table) and len(part.rows) > _MOST_ROWS // 3, key.startswith("self_test")


def result_blocks(
    result: Result | Saved, title: str = "", looks: Mapping[str, Display] | None = None
) -> Iterator[Block]:
    """All that there is to say of one result, with what a reader needs most first."""
    saved = result if isinstance(result, Saved) else Saved.of(result)
    result = saved.result
    yield Heading(title or _words(result.analysis) or "Result")
    if result.analysis in COMMANDS:
        yield Text(summary(result.analysis), "muted")
    if result.failed:
        yield Text("Failed: something is outside its limits.", "error")
    yield from (Text(f"Warning: {warning}", "warning") for warning in result.warnings)
    if result.measures:
        yield _measures(result)
    yield from map(Text, result.notes)
    images = KeyImages(saved, looks) if result.maps else None
    if images:
        yield images.overview()
    if (findings := result.tables.get("findings")) and findings.rows:
        yield from _table("findings", findings)
        if findings.find("verdict") is not None:
            counts = Counter(each or "not reviewed" for each in findings.texts("verdict", required=False))
            yield Text(f"Verdicts: {', '.join(f'{count} {name}' for name, count in counts.items())}.")
        if len(findings.rows) > MOST_FINDINGS:
            yield Text(f"{MOST_FINDINGS} are pictured: those marked real, then the strongest.", "muted")
    if images:
        yield from images.findings()
        if (others := images.others()).pictures:
            yield others
    tables = {key: table for key, table in result.tables.items() if key not in ("findings", _OTHER_PEOPLE)}
    parts: list[tuple[str, Table | Chart]] = [*tables.items(), *result.charts.items()]
    for key, part in sorted(parts, key=_reading_order):
        yield from _table(key, part) if isinstance(part, Table) else [part]
    yield Heading("How it was made", 2)
    if inputs := [(_words(role), item) for role, group in saved.inputs.items() for item in group]:
        yield _inputs_table(inputs, "Input")
    given = (
        f"{name} {_value_text(value)}" for name, value in result.parameters.items() if value not in _UNSET
    )
    yield Text(f"mrviewer {saved.version}, {result.analysis}. Parameters: {'; '.join(given) or 'none'}.")


def folder_blocks(folder: Path, task: Task, *, folder_names: bool) -> Iterator[Block]:
    """A folder below is called by its number, since its name is often a patient's."""
    folders = list(result_folders(folder))
    if not folders:
        raise InputError(f"{folder}: there is no result.json here or in the folders below.")
    numbers: dict[str, int] = {}
    for done, inner in enumerate(folders):
        task.report(done / len(folders))
        parts = inner.relative_to(folder).parts
        place = "/".join(parts or [folder.resolve().name]) if folder_names else ""
        if parts and not folder_names:
            place = f"Folder {numbers.setdefault(parts[0], len(numbers) + 1)}"
        try:
            found = read_results(inner)
        except InputError as error:
            if len(folders) == 1:
                raise
            yield Heading(place or "Result")
            yield Text(str(error).replace(str(inner), "…"), "error")
            continue
        for saved in found:
            yield from result_blocks(saved, ": ".join(filter(None, [place, _words(saved.result.analysis)])))


def workspace_blocks(contents: Contents, task: Task, version: str = VERSION) -> Iterator[Block]:
    reword, workspace = rewording(aliases(contents.files)), Workspace()
    contents.put_into(workspace)
    for item in contents.files:
        if isinstance(item.source, Lost):
            yield Text(f"Warning: {item.source.name} {item.source.problem}, so it is not shown.", "warning")
    for done, outcome in enumerate(contents.outcomes):
        task.report(done / len(contents.outcomes))
        saved = Saved.of(judged(outcome), contents.files)
        saved = replace(saved, version=version, backdrop=_backdrop(saved, workspace))
        looks = {key: layer.display for key, layer in outcome.layers.items()}
        title, *blocks = result_blocks(saved, reword(outcome.title), looks)
        yield title
        if workspace.is_stale(outcome):
            yield Text("Stale: an input has been changed or closed since this result was made.", "warning")
        yield from blocks
    yield from map(reword, _roi_blocks(contents))
    if opened := [layer for layer in contents.layers if not layer.group]:
        yield Heading("Scans")
        yield reword(_inputs_table([(layer.name, describe_input(layer.volume)) for layer in opened], "Layer"))
    for layer in () if contents.outcomes else opened:
        task.check()
        if not is_lost(layer.volume):
            yield reword(scan_figure((layer.volume, layer.display), layer.name))


def _backdrop(saved: Saved, workspace: Workspace) -> Volume | None:
    """A result that was made from maps borrows an open scan that shares their very grid."""
    grids = [volume.grid for volume in saved.result.maps.values()]
    scans = [saved.backdrop, *(layer.volume for layer in workspace.scans if layer.volume.grid in grids)]
    return next((scan for scan in scans if scan and not is_lost(scan)), None)


def _roi_blocks(contents: Contents) -> Iterator[Block]:
    scans = [layer for layer in contents.layers if not layer.display.is_overlay and not is_lost(layer.volume)]
    scans.sort(key=lambda layer: layer.display.visible)
    under = (scans[-1].volume, scans[-1].display) if scans else None
    if contents.rulers:
        yield Heading("Rulers")
        lengths = (ruler.length_mm for ruler in contents.rulers)
        yield Table(("Ruler", "Length (mm)"), tuple(enumerate(lengths, 1)))
    if not contents.rois or (grid := contents.grid) is None:
        return
    masks = [
        each.roi if isinstance(each.roi, Volume) else Volume(each.roi.mask(grid), grid, each.title)
        for each in contents.rois
    ]
    yield Heading("ROIs")
    yield Table(
        ("ROI", "Volume (ml)"), tuple((m.name, np.count_nonzero(m.data) * m.grid.voxel_ml) for m in masks)
    )
    yield from (region_figure(mask, under, mask.name) for mask in masks[:MOST_FINDINGS] if mask.data.any())
