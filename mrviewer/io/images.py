"""Opening an image, whatever its format."""

import os
import stat
from importlib import import_module
from pathlib import Path

from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.addresses import folder_meant, split_address
from mrviewer.io.formats.image_files import explained, reader_and_stem

_FORMATS = "NIfTI, DICOM, Analyze, MGZ, MINC, PAR/REC, AFNI, ECAT, NRRD, MetaImage, PNG or TIFF"
_UNPACK = " Unpack it first."
_RAW = " Raw voxels have no size or position: open the .mhd or .nhdr header that names this file."
_HINTS = {".zip": _UNPACK, ".tar": _UNPACK, ".tgz": _UNPACK, ".7z": _UNPACK, ".raw": _RAW, ".zraw": _RAW}


def load(path: str | os.PathLike[str], task: Task | None = None) -> Volume:
    """Read an image file, or a DICOM series. Where there are several, choose one: `FOLDER@7`, `FOLDER@flair`.

    Anything that cannot be read raises `InputError`.
    """
    task, place = task or Task(), split_address(path)[0]
    if is_dicom(place):
        from mrviewer.io.dicom.choice import only_one, series_at

        series = only_one(series_at(path, task.stage("Listing", 0, 0.4)), place)
        return series.read(task.stage("Reading", 0.4, 1))
    first, *others = load_all(path, task)
    if others:
        keys = ", ".join(f"@{each.source.series}" for each in (first, *others) if each.source)
        raise InputError(f"{place}: it holds {len(others) + 1} images. Add one of these to its name: {keys}.")
    return first


def load_all(path: str | os.PathLike[str], task: Task | None = None) -> list[Volume]:
    """Every series, echo and component at `path` that can be opened."""
    task, (place, choice) = task or Task(), split_address(path)
    if is_dicom(place):
        from mrviewer.io.dicom.choice import series_at, usable

        return [series.read(task) for series in usable(series_at(path, task), place)]
    volumes: list[Volume] = import_module(f"mrviewer.io.formats.{reader_and_stem(place)[0]}").read(
        place, task
    )
    chosen = [each for each in volumes if each.source and choice.casefold() in ("", each.source.series)]
    if not chosen:
        raise InputError(
            f"{place}: it holds no image called {choice!r}. 'mrviewer info' lists what it holds."
        )
    return chosen


def is_dicom(path: Path) -> bool:
    """True of a folder or a DICOM file, and false of any other image. Anything else raises `InputError`."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise InputError(f"{path}: there is no such file.") from None
    except OSError as error:
        raise InputError(f"{path}: it cannot be opened ({error.strerror}).") from None
    if stat.S_ISDIR(status.st_mode):
        return True
    if status.st_size == 0:
        raise InputError(f"{path}: the file is empty.")
    # Some scanners end their DICOM files in .img, as Analyze does.
    headers = (path.with_suffix(suffix) for suffix in (".hdr", ".HDR"))
    if reader_and_stem(path)[0] and (path.suffix.lower() != ".img" or any(map(Path.exists, headers))):
        return False
    from mrviewer.io.dicom.header import read_file

    with explained(path, "an image"):
        if folder_meant(path) or read_file(str(path), {}):
            return True
    if reader_and_stem(path)[0]:
        raise InputError(f"{path}: its other half, {path.stem}.hdr, is missing.")
    hint = _HINTS.get(path.suffix.lower(), "")
    raise InputError(f"{path}: this is not an image in a known format ({_FORMATS}).{hint}")
