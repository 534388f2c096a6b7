"""Opening an image, whatever its format."""

import os
import stat
from importlib import import_module
from pathlib import Path

from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.dicom.choice import matching, only_one, usable
from mrviewer.io.dicom.header import read_file
from mrviewer.io.dicom.listing import files_under, find_series
from mrviewer.io.dicom.series import Series
from mrviewer.io.formats.image_files import explained, reader_and_stem

_FORMATS = "NIfTI, DICOM, Analyze, MGZ, MINC, PAR/REC, AFNI, ECAT, NRRD, MetaImage, PNG or TIFF"
_HINTS = {
    (".zip", ".tar", ".tgz", ".7z"): " Unpack it first.",
    (
        ".raw",
        ".zraw",
    ): " Raw voxels have no size or position: open the .mhd or .nhdr header that names this file.",
}


def load(path: str | os.PathLike[str], task: Task | None = None) -> Volume:
    """Read an image file, or a DICOM series. Where there are several, choose one: `FOLDER@7`, `FOLDER@flair`.

    Anything that cannot be read raises `InputError`.
    """
    task, place = task or Task(), split_address(path)[0]
    if is_dicom(place):
        return only_one(series_at(path, task.stage("Listing", 0, 0.4)), place).read(
            task.stage("Reading", 0.4, 1)
        )
    first, *others = load_all(path, task)
    if others:
        keys = ", ".join(f"@{each.source.series}" for each in (first, *others) if each.source)
        raise InputError(f"{place}: it holds {len(others) + 1} images. Add one of these to its name: {keys}.")
    return first


def load_all(path: str | os.PathLike[str], task: Task | None = None) -> list[Volume]:
    """Every series, echo and component at `path` that can be opened."""
    task, (place, choice) = task or Task(), split_address(path)
    if is_dicom(place):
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


def split_address(address: str | os.PathLike[str]) -> tuple[Path, str]:
    """The file or folder, and the choice after its @. An @ in a name that exists is part of the name."""
    text = os.path.expanduser(address)  # noqa: PTH111
    for cut in [len(text), *(at for at in reversed(range(1, len(text))) if text[at] == "@")]:
        if os.path.exists(text[:cut]):  # noqa: PTH110
            return Path(text[:cut]), text[cut + 1 :]
    return Path(text), ""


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
    if reader_and_stem(path)[0] and (path.suffix.lower() != ".img" or any(_headers_beside(path))):
        return False
    with explained(path, "an image"):
        if folder_meant(path) or read_file(str(path), {}):
            return True
    if reader_and_stem(path)[0]:
        raise InputError(f"{path}: its other half, {path.stem}.hdr, is missing.")
    hint = next((hint for suffixes, hint in _HINTS.items() if path.suffix.lower() in suffixes), "")
    raise InputError(f"{path}: this is not an image in a known format ({_FORMATS}).{hint}")


def _headers_beside(path: Path) -> list[bool]:
    return [path.with_suffix(suffix).exists() for suffix in (".hdr", ".HDR")]


def folder_meant(place: Path) -> Path | None:
    """A DICOMDIR stands for its folder: its records are often stale, and its files always lie under it."""
    if place.is_dir():
        return place.absolute()
    return place.absolute().parent if place.name.upper().startswith("DICOMDIR") else None


def series_at(address: str | os.PathLike[str], task: Task) -> list[Series]:
    """The chosen series in a folder or under a DICOMDIR, or the one that a DICOM file belongs to."""
    place, choice = split_address(address)
    return matching(series_among([place], task), choice, place)


def series_among(places: list[Path], task: Task) -> list[Series]:
    """The series of several folders, DICOMDIRs and files, as one list that is never empty."""
    folders = list(filter(None, map(folder_meant, places)))
    single = [place.absolute() for place in places if not folder_meant(place)]
    wanted = {path for folder in folders for path in files_under(folder, task)}
    beside = {
        path
        for folder in {file.parent for file in single}
        for path in files_under(folder, task, nested=False)
    }
    found = find_series(sorted(wanted | beside), task)
    wanted |= set(map(str, single))
    if found := [series for series in found if not wanted.isdisjoint(series.paths)]:
        return found
    example = next((path for path in sorted(wanted) if reader_and_stem(Path(path))[0]), "")
    hint = f" To open another kind of image, name its file, such as {Path(example).name}." if example else ""
    what = "this folder holds" if folders else "it holds"
    raise InputError(f"{places[0]}: {what} no DICOM images.{hint}")
