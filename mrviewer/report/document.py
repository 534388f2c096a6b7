"""Writing a report to a file."""

import os
from collections.abc import Iterable
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path

from mrviewer.core.about import DISCLAIMER, VERSION
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.task import Task
from mrviewer.io.staging import write_file
from mrviewer.report.blocks import Block, Text
from mrviewer.report.sections import folder_blocks, result_blocks, workspace_blocks
from mrviewer.workspace.contents import Contents
from mrviewer.workspace.opening import open_workspace

TITLE = "mrviewer report"
_NOTICE = f"{DISCLAIMER} For research use only."


def write_report(
    source: Result | Contents | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    title: str = TITLE,
    folder_names: bool = False,
    task: Task | None = None,
) -> None:
    """Report a result, a workspace file or a folder of results, as `.html` or `.pdf`.

    It names no patient or folder, unless `title` does or `folder_names` is set.
    """
    task, path = task or Task(), _checked(path)
    if isinstance(source, Result):
        blocks = result_blocks(source)
    elif isinstance(source, Contents):
        blocks = workspace_blocks(source, task)
    elif (place := Path(source).expanduser()).is_dir() or place.name == "result.json":
        blocks = folder_blocks(place if place.is_dir() else place.parent, task, folder_names=folder_names)
    else:
        opened = open_workspace(place, task.stage("Opening", 0, 0.3))
        blocks = workspace_blocks(opened.contents, task.stage("Drawing", 0.3, 1), opened.written_by)
    write_blocks(title, blocks, path, task=task)


def _checked(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".html", ".htm", ".pdf"):
        raise InputError(f"{file}: a report's name must end in .html or .pdf.")
    return file


def write_blocks(
    title: str,
    blocks: Iterable[Block],
    path: str | os.PathLike[str],
    *,
    one_page: bool = False,
    task: Task | None = None,
) -> None:
    """With the notice, the version and the date. `one_page` shrinks a PDF until it fits."""
    path = _checked(path)
    footer = f"mrviewer {VERSION}  ·  {date.today().isoformat()}  ·  {_NOTICE}"
    everything = chain([Text(footer, "muted")], blocks)
    if path.suffix.lower() == ".pdf":
        from mrviewer.report.pdf import write_pdf

        write_file(
            path, partial(write_pdf, title, footer, everything, task=task or Task(), one_page=one_page)
        )
    else:
        from mrviewer.report.html import write_html

        write_file(path, partial(write_html, title, footer, everything))
