"""Writing a set of files so that either all of them appear or none does."""

import math
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from mrviewer.core.errors import InputError
from mrviewer.core.table import Named
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

Writer = Callable[[Path], object]

_STAGING = ".mrviewer-writing-"
_ABANDONED_SECONDS = 24 * 3600


def text_writer(text: str) -> Writer:
    return partial(Path.write_text, data=text, encoding="utf-8")


def write_together(
    folder: Path, writers: Mapping[str, Writer], inputs: Iterable[Volume | Named], task: Task
) -> None:
    """Call each writer on a temporary path, then rename all into `folder`. No input is overwritten."""
    created: list[Path] = []
    try:
        _require_room([folder / name for name in writers], inputs)
        created = [parent for parent in (folder, *folder.parents) if not parent.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        sweep(folder, _ABANDONED_SECONDS)
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as staging:
            task.map(lambda name: writers[name](Path(staging, name)), writers)
            for name in writers:
                Path(staging, name).replace(folder / name)
    except FileExistsError:
        raise InputError(f"{folder}: this is a file, but a folder is needed for the results.") from None
    except OSError as error:
        raise InputError(f"{folder}: cannot write here ({error.strerror}).") from None
    finally:
        for parent in created:
            with suppress(OSError):
                parent.rmdir()  # Succeeds only if nothing was written.


def write_file(path: Path, writer: Writer, inputs: Iterable[Volume | Named] = ()) -> None:
    """One file, which is on the disk before it takes the place of the last."""

    def write(staged: Path) -> None:
        writer(staged)
        with staged.open("rb+") as file:
            os.fsync(file.fileno())

    write_together(path.parent, {path.name: write}, inputs, Task())


def _require_room(targets: list[Path], inputs: Iterable[Volume | Named]) -> None:
    sources = [item.source for item in inputs if item.source]
    taken = [target for target in targets if target.exists()]
    read = {path for source in sources for path in (source.path, *source.files)} if taken else set()
    identities = {_identity(path) for path in read if path.exists()}
    for target in taken:
        if target.is_dir():
            raise InputError(f"{target}: a folder is in the way of this output. Save somewhere else.")
        if _identity(target) in identities:
            raise InputError(f"{target}: this input would be overwritten. Save somewhere else.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def sweep(folder: Path, older_than_seconds: float = -math.inf) -> None:
    """Remove what a killed process left half written."""
    for staging in folder.glob(f"{_STAGING}*"):
        with suppress(OSError):
            if time.time() - staging.stat().st_mtime > older_than_seconds:
                shutil.rmtree(staging)
