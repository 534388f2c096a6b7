"""Writing a set of files so that either all of them appear or none does."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from mrviewer.core.errors import InputError
from mrviewer.core.table import Named
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

Writer = Callable[[Path], object]


def write_together(
    folder: Path, writers: Mapping[str, Writer], inputs: Iterable[Volume | Named], task: Task
) -> None:
    """Call each writer on a temporary path, then rename all into `folder`. No input is overwritten."""
    sources = [volume.source.path for volume in inputs if volume.source]
    created: list[Path] = []
    try:
        for target in (folder / name for name in writers):
            if target.is_dir():
                raise InputError(f"{target}: a folder is in the way of this output. Save somewhere else.")
            if target.exists() and any(source.exists() and target.samefile(source) for source in sources):
                raise InputError(f"{target}: this input would be overwritten. Save somewhere else.")
        created = [parent for parent in (folder, *folder.parents) if not parent.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as staging:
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
