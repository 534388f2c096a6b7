"""Finding a workspace's files again, and putting them in the place of their stand-ins."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mrviewer.core.errors import InputError
from mrviewer.core.table import Named
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.images import load
from mrviewer.io.inputs import load_input
from mrviewer.io.privacy.file_names import HIDDEN
from mrviewer.io.privacy.hashed_paths import Route
from mrviewer.workspace.contents import MISSING, Lost
from mrviewer.workspace.model import Workspace, aligned_inputs

_NEAR = 4  # Folders up, and names down.


def read_again(lost: Lost, place: Path, task: Task) -> Volume | Named:
    """What is at `place` now, which may not be what was saved."""
    return load(replace(lost, path=place).address, task) if lost.series else load_input(place)


def find(lost: Lost, places: Iterable[Path], task: Task) -> Volume | Named | Lost:
    """The first of `places` with the right checksum, or else what the problem is."""
    problem = "is missing"
    for place in dict.fromkeys(places):
        try:
            if lost.is_of(found := read_again(lost, place, task)):
                return found
            problem = "has changed since the workspace was saved"
        except InputError:
            problem = "can no longer be read"
    return replace(lost, problem=problem)


def places_near(lost: Lost, located: Path) -> list[Path]:
    """Where a file would be if it had moved together with one that has been located."""
    steps = lost.routes[-1].steps
    folders = ([located, *located.parents] if located.is_dir() else list(located.parents))[:_NEAR]
    tails = [Route(".", steps[start:]) for start in reversed(range(len(steps)))][:_NEAR]
    return [place for folder in folders for tail in tails for place in tail.follow(folder, lost.sha256)]


def put_back(workspace: Workspace, stand_in: Volume | Named, found: Volume | Named) -> None:
    """Results take it as their input only if it is the same. Otherwise they stay, and show as stale."""

    def swapped(value: Any) -> Any:
        if isinstance(value, dict):
            return {swapped(key): swapped(item) for key, item in value.items()}
        if isinstance(value, tuple):
            return tuple(map(swapped, value))
        return found if value is stand_in else value

    assert isinstance(stand_in.source, Lost)
    for layer in workspace.layers:
        if layer.volume is stand_in and isinstance(found, Volume):
            layer.volume, layer.name = found, layer.name.removesuffix(MISSING)
            if HIDDEN.search(stand_in.name):
                layer.name = layer.name.replace(stand_in.name, found.name)
    for outcome in workspace.outcomes if stand_in.source.is_of(found) else ():
        parts = {name: swapped(getattr(outcome.result, name)) for name in ("inputs", "files", "transforms")}
        outcome.result = replace(outcome.result, **parts)
        outcome.analysis = outcome.analysis.model_copy(update=swapped(dict(outcome.analysis)))
        outcome.aligned = aligned_inputs(outcome.result)
    workspace.layers_changed.emit()
    workspace.display_changed.emit()
