"""Finding the series in a folder, and splitting each into the images that belong on one grid."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.io.addresses import folder_meant
from mrviewer.io.dicom.header import File, Seen, read_file
from mrviewer.io.dicom.image import Image, images_in, is_mosaic
from mrviewer.io.dicom.pixels import is_cut_short
from mrviewer.io.dicom.series import IDENTITY, Series
from mrviewer.io.formats.image_files import reader_and_stem

MAX_FILES = 500_000
_SAME_DIRECTION = 5e-3
_FORMAT = ("Rows", "Columns", "SamplesPerPixel", "PixelSpacing")
_PLACE = (
    *("InstanceNumber", "AcquisitionTime", "AcquisitionNumber", "ImagePositionPatient"),
    *("EchoTime", "ImageType", "TriggerTime", "TemporalPositionIdentifier"),
)

Item = TypeVar("Item")


def series_among(places: list[Path], task: Task) -> list[Series]:
    """The series of several folders, DICOMDIRs and files, as one list that is never empty."""
    folders = list(filter(None, map(folder_meant, places)))
    single = [place.absolute() for place in places if not folder_meant(place)]
    wanted = {path for folder in folders for path in _files_under(folder, task)}
    parents = {file.parent for file in single}
    beside = {path for folder in parents for path in _files_under(folder, task, nested=False)}
    found = _find_series(sorted(wanted | beside), task)
    wanted |= set(map(str, single))
    if found := [series for series in found if not wanted.isdisjoint(series.paths)]:
        return found
    example = next((path for path in sorted(wanted) if reader_and_stem(Path(path))[0]), "")
    hint = f" To open another kind of image, name its file, such as {Path(example).name}." if example else ""
    what = "this folder holds" if folders else "it holds"
    raise InputError(f"{places[0]}: {what} no DICOM images.{hint}")


def _find_series(paths: Iterable[str], task: Task) -> list[Series]:
    """Every series among these files, by patient, date and number. Other files are passed over."""
    paths, files = list(paths), []
    seen: Seen = {}
    for index, path in enumerate(paths):
        if not index % 64:
            task.report(index / len(paths))
        try:
            files.append(read_file(path, seen))
        except OSError:
            continue  # Its series then names the slice as missing.
    groups = _grouped(filter(None, files), lambda file: tuple(map(file.header.text, IDENTITY)))
    families = sorted(filter(None, map(_split, groups)), key=lambda family: _listing_order(family[0]))
    shared, counted = Counter(family[0].number for family in families), Counter[int]()
    found = []
    for family in families:
        number = family[0].number
        counted[number] += 1
        found += family if shared[number] == 1 else [replace(each, copy=counted[number]) for each in family]
    return found


def _files_under(folder: Path, task: Task, *, nested: bool = True) -> list[str]:
    files: list[str] = []
    waiting, seen = [str(folder.absolute())], set()
    while waiting:
        task.check()
        try:
            status = Path(current := waiting.pop()).stat()
            if (identity := (status.st_dev, status.st_ino or current)) in seen:
                continue  # A link has led back here.
            seen.add(identity)
            with os.scandir(current) as entries:
                for entry in entries:
                    if entry.is_file():
                        files.append(entry.path)
                    elif nested and entry.is_dir():
                        waiting.append(entry.path)
        except OSError as error:
            if not files and not waiting and len(seen) <= 1:
                raise InputError(f"{folder}: it cannot be opened ({error.strerror}).") from None
        if len(files) + len(seen) > MAX_FILES:
            raise InputError(f"{folder}: it holds over {MAX_FILES:,} files. Choose a folder inside it.")
    return sorted(files)


def _listing_order(series: Series) -> tuple[object, ...]:
    time = series.acquisition.time or datetime.min
    return series.patient.casefold(), time.date(), series.number, time, series.id


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _what_it_shows(file: File) -> Hashable:
    """The same for copies. Archives give a copy a new UID, and some anonymisers give every file one."""
    place = tuple(map(file.header.values.get, _PLACE))
    return place if all(place[:2]) and not file.frames else (*place, file.header.values.get("SOPInstanceUID"))


def _split(files: list[File]) -> list[Series]:
    """One DICOM series, by view, echo and component. Copies of a file count once."""
    files.sort(key=lambda file: (is_cut_short(file), file.header.number("InstanceNumber")))
    files = [same[0] for same in _grouped(files, _what_it_shows)]
    cut_short = [file for file in files if is_cut_short(file)]
    if len(cut_short) == len(files):
        # Reports, plans and spectra have no pixels to lose.
        return [Series(images_in(files[0]))] if "BitsAllocated" in files[0].header.values else []
    views = _views([image for file in files[: len(files) - len(cut_short)] for image in images_in(file)])
    found = []
    for view, images in enumerate(views, 1):
        parts = {
            (time, component): each
            for component, members in _components(images).items()
            for time, each in _apart(members, lambda image: image.echo_milliseconds).items()
        }
        times = sorted({time for time, _ in parts})
        for (time, component), each in sorted(parts.items()):
            echo = times.index(time) + 1 if len(times) > 1 else 0
            found.append(Series(each, echo, component, view * (len(views) > 1), cut_short=cut_short))
    return found if len(found) == 1 else [replace(each, alone=False) for each in found]


def _apart(images: list[Image], key: Callable[[Image], Item]) -> dict[Item, list[Image]]:
    """By `key`, but only if it tells apart images of one slice. Echo times can waver from slice to slice."""
    groups = _grouped(images, key)
    if len(groups) > 1 and len({image.position for image in images}) == len(images):
        groups = [images]
    return {key(group[0]): group for group in groups}


def _components(images: list[Image]) -> dict[str, list[Image]]:
    text, half = images[0].header.text, len(images) // 2
    is_ge_field_map = text("GeInternalSequence") == "B0map" or text("GeSequence") == "3db0map"
    if is_ge_field_map and len({image.position for image in images}) == half:
        # Only its place, ahead of the magnitude, marks the field map.
        return {"fieldmaphz": images[:half], "": images[half:]}
    components = _apart(images, lambda image: image.component)
    return components if len(components) > 1 else {"": images}


def _views(images: list[Image]) -> list[list[Image]]:
    """Images of one size and orientation. A mosaic may turn a little with the head, and is still one."""
    names = _FORMAT if is_mosaic(images[0].header) else (*_FORMAT, "ImageOrientationPatient")
    views: list[tuple[Sequence[float], list[Image]]] = []
    for group in _grouped(images, lambda image: tuple(map(image.header.values.get, names))):
        look = [number for name in names for number in group[0].header.numbers(name)]
        for other, members in views[-100:]:
            if len(other) == len(look) and all(
                abs(one - two) < _SAME_DIRECTION for one, two in zip(look, other, strict=True)
            ):
                members += group
                break
        else:
            views.append((look, group))
    return [members for _, members in views]
