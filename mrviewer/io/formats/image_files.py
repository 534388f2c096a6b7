"""What the readers of image files have in common."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mrviewer.core.errors import Cancelled, InputError
from mrviewer.core.task import Task
from mrviewer.core.volume import Source

# For each reader in this package, the endings of its files' names. The first to match counts.
SUFFIXES = {
    "nifti": (".nii.gz", ".nii", ".hdr.gz", ".img.gz", ".hdr", ".img"),
    "mgz_minc_afni_ecat": (".mgz", ".mgh", ".mnc.gz", ".mnc", ".head", ".brik.gz", ".brik", ".v"),
    "parrec": (".par", ".rec"),
    "nrrd_metaimage": (".nrrd", ".nhdr", ".mha", ".mhd"),
    "png_tiff": (".png", ".tiff", ".tif"),
}
_BLOCK = 1 << 20


def reader_and_stem(path: Path) -> tuple[str, str]:
    """The reader is empty for a name with none of the endings, such as a table's."""
    for reader, suffixes in SUFFIXES.items():
        for suffix in suffixes:
            if path.name.lower().endswith(suffix):
                return reader, path.name[: -len(suffix)]
    return "", path.stem


def stem(path: Path) -> str:
    return reader_and_stem(path)[1]


def source_of(path: Path, parts: list[Path], task: Task) -> Source:
    """The checksum is of `parts`, end to end: the file itself, or a header and its data."""
    digest = hashlib.sha256()
    for part in parts:
        with part.open("rb") as file:
            while block := file.read(_BLOCK):
                task.check()
                digest.update(block)
    others = tuple(part.absolute() for part in parts if part != path)
    return Source(path.absolute(), digest.hexdigest(), files=others)


def truncated(path: Path) -> InputError:
    return InputError(f"{path}: the file is truncated or damaged. Copy or export it again.")


@contextmanager
def explained(path: Path, format_name: str) -> Iterator[None]:
    """Turn a library's failure into one message. Given a damaged file, they raise errors of every kind."""
    try:
        yield
    except (InputError, Cancelled, ImportError):
        raise
    except FileNotFoundError as error:
        other = Path(error.filename).name if error.filename else "the header or the data"
        raise InputError(f"{path}: its other half, {other}, is missing.") from None
    except PermissionError:
        raise InputError(f"{path}: you do not have permission to read it.") from None
    except MemoryError:
        raise InputError(f"{path}: there is not enough free memory to open it.") from None
    except EOFError:
        raise truncated(path) from None
    except Exception as error:
        raise InputError(f"{path}: this is not {format_name}, or it is truncated or damaged.") from error
