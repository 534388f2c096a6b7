"""Maps and pictures as new series of the source scan's study, through highdicom."""

import hashlib
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
import pydicom
from pydicom.sr.coding import Code

from mrviewer.core.about import DISCLAIMER, VERSION
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.grid import LPS_TO_RAS, Grid
from mrviewer.core.names import printable
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.dicom.choice import only_one, series_at
from mrviewer.io.dicom.series import Series
from mrviewer.io.staging import Writer, write_together

_MARK = "RESEARCH ONLY"
_FIRST_SERIES_NUMBER = 9001
_MOST_SEGMENTS = 1000
# highdicom copies these, and anonymisers often remove them.
_COPIED = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_NEEDED = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID", "FrameOfReferenceUID")
_UCUM = {"": "1", "s": "s", "ml": "mL", "%": "%", "Hz": "Hz", "Bq/mL": "Bq/mL", "mm": "mm", "1/s": "/s"}
_TISSUE = Code("85756007", "SCT", "Tissue")
_IMAGE_PROCESSING = Code("110001", "DCM", "Image Processing")


def can_export(scan: Volume) -> bool:
    """Whether it was read from DICOM."""
    return bool(scan.source and scan.source.title)


def lies_on(volume: Volume, grid: Grid) -> bool:
    """Whether it has the same voxels, in any axis order."""
    return volume.grid.canonical.matches(grid.canonical)


def export_dicom(
    maps: Mapping[str, Volume], scan: Volume, folder: Path, task: Task, pictures: Mapping[str, Array] = {}
) -> list[str]:
    """Write `KEY.dcm` for each map and `key_image_N.dcm` for each RGB picture. Gives what was left out.

    Labels become segmentations, and other maps parametric maps. They carry the patient's identifiers.
    """
    if scan.source is None or not can_export(scan):
        raise InputError(f"{scan.origin}: it was not read from DICOM, so there is no study to add to.")
    study = _Study.of(only_one(series_at(scan.source.address, task), scan.source.path), scan.grid)
    makers: dict[str, Callable[[], Any]] = {}
    left_out = []
    for key, volume in maps.items():
        if reason := _why_not(volume, scan.grid):
            left_out.append(f"{key} is left out: {reason}.")
        else:
            make = study.segmentation if volume.kind == "labels" else study.parametric_map
            makers[re.sub(r"[^\w-]+", "_", key)] = partial(make, volume, _FIRST_SERIES_NUMBER + len(makers))
    number, series = _FIRST_SERIES_NUMBER + len(makers), study.uid(*pictures.values())
    for instance, (title, picture) in enumerate(pictures.items(), 1):
        makers[f"key_image_{instance}"] = partial(study.key_image, title, picture, series, number, instance)
    if not makers:
        raise InputError(f"{scan.origin}: there is nothing to export onto it. {' '.join(left_out)}".rstrip())
    writers: dict[str, Writer] = {f"{name}.dcm": partial(_write, make) for name, make in makers.items()}
    # The libraries remark on the source's own irregularities, quoting the patient's name as they do.
    with warnings.catch_warnings(action="ignore"):
        try:
            write_together(folder, writers, [scan, *maps.values()], task)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{scan.origin}: its headers break the standard too far to build on.") from error
    return left_out


def _why_not(volume: Volume, grid: Grid) -> str:
    if volume.frames > 1:
        return "it is a series in time"
    if not lies_on(volume, grid):
        return "it is not on the scan's grid"
    if volume.kind != "labels":
        return "" if np.isfinite(volume.data).any() else "it has no values"
    count = _labels_in(volume.data).size
    return "it is empty" if not count else f"it has {count} labels" if count > _MOST_SEGMENTS else ""


def _labels_in(data: Array) -> Array:
    return np.unique(data[data > 0])


def _write(make: Callable[[], Any], path: Path) -> None:
    dataset = make()
    dataset.ContentQualification = "RESEARCH"
    dataset.DerivationDescription = f"Derived by mrviewer {VERSION}. {DISCLAIMER}"
    if dataset.get("NumberOfFrames") == 1:  # highdicom spaces a lone slice by 1 mm, whatever it is told.
        measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        measures.SpacingBetweenSlices = measures.SliceThickness
    dataset.save_as(path)


def _short(text: str, length: int = 64) -> str:
    """As a DICOM string may be: no backslash or control character, and so many bytes."""
    return printable(text).replace("\\", " ").encode()[:length].decode(errors="ignore").strip()


def _share_geometry(source: Any) -> None:
    """highdicom looks for these only among the shared attributes, and Siemens repeats them in each frame."""
    shared = source.setdefault("SharedFunctionalGroupsSequence", [pydicom.Dataset()]).value[0]
    for name in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
        shared.setdefault(name, source.PerFrameFunctionalGroupsSequence[0].get(name))


@dataclass(frozen=True)
class _Study:
    """The source's headers, and its grid, whose second axis runs up the columns."""

    sources: list[Any]
    grid: Grid

    @classmethod
    def of(cls, series: Series, grid: Grid) -> "_Study":
        files = [series.images[0].file]
        if series.layout and not files[0].frames:
            files = [image.file for image in series.layout.frames[0].values()]
        with warnings.catch_warnings(action="ignore"):
            sources = [pydicom.dcmread(file.path, stop_before_pixels=True, force=True) for file in files]
            for source in sources:
                if lost := [name for name in _NEEDED if not source.get(name)]:
                    raise InputError(f"{series.origin}: it has no {lost[0]}, so nothing can be placed on it.")
                for name in _COPIED:
                    source.setdefault(name, "")
            if files[0].frames:
                _share_geometry(sources[0])
            sources[0].remove_private_tags()
            sources[0].decode()
        return cls(sources, grid)

    def uid(self, *contents: Array | str) -> str:
        """The same for the same export, so that an archive does not file it twice."""
        digest = hashlib.sha256(f"{self.sources[0].SOPInstanceUID} {VERSION}".encode())
        for content in contents:
            digest.update(
                content.encode() if isinstance(content, str) else np.ascontiguousarray(content).data
            )
        return f"2.25.{int.from_bytes(digest.digest()[:16])}"

    def _identity(self, title: str, series: str, number: int, instance: int = 1) -> dict[str, Any]:
        return {
            "series_instance_uid": series,
            "series_number": number,
            "sop_instance_uid": self.uid(series, str(instance)),
            "instance_number": instance,
            "series_description": _short(f"{_MARK} {title}"),
            "manufacturer": "mrviewer",
            "manufacturer_model_name": "mrviewer",
            "software_versions": VERSION,
            "device_serial_number": "none",
            "specific_character_set": "ISO_IR 192",
        }

    def _planes(self, volume: Volume) -> Array:
        """Shape (slices, rows, columns)."""
        return self.grid.from_canonical(volume.canonical().data)[:, ::-1].T

    def _placed(self, volume: Volume, planes: Array, number: int) -> dict[str, Any]:
        along, down, step, origin = (LPS_TO_RAS @ self.grid.cropped(np.s_[:, ::-1, :]).affine)[:3].T
        width, height = np.linalg.norm(along), np.linalg.norm(down)
        apart = abs(np.cross(along, down) @ step) / (width * height)
        positions = [np.round(origin + index * step, 6) for index in range(len(planes))]
        cosines = np.round([*along / width, *down / height], 9)
        series = self.uid(planes, volume.name, volume.unit, repr(volume.labels), str(number))
        return self._identity(volume.name, series, number) | {
            "source_images": self.sources,
            "pixel_array": planes,
            "content_description": DISCLAIMER,
            "pixel_measures": hd.PixelMeasuresSequence((height, width), apart, apart),
            "plane_orientation": hd.PlaneOrientationSequence("PATIENT", cosines.tolist()),
            "plane_positions": [hd.PlanePositionSequence("PATIENT", each.tolist()) for each in positions],
        }

    def parametric_map(self, volume: Volume, number: int) -> Any:
        planes = np.ascontiguousarray(self._planes(volume), np.float32)
        values = planes[np.isfinite(planes)]
        low, high = np.percentile(values[:: 1 + values.size // 100_000], [0.5, 99.5]).tolist()
        unit = _UCUM.get(volume.unit) or f"{{{re.sub(r'[^!-z]+', '_', volume.unit)[:14]}}}"
        mapping = hd.pm.RealWorldValueMapping(
            _short(volume.name, 16) or "Map",
            _short(volume.name) or "Map",
            Code(unit, "UCUM", _short(volume.unit) or "no units"),
            (float(values.min()), float(values.max())),
            slope=1.0,
            intercept=0.0,
        )
        window = hd.VOILUTTransformation((low + high) / 2, high - low or 1.0, voi_lut_function="LINEAR_EXACT")
        return hd.pm.ParametricMap(
            contains_recognizable_visual_features=volume.kind == "scan",
            real_world_value_mappings=[mapping],
            voi_lut_transformations=[window],
            **self._placed(volume, planes, number),
        )

    def segmentation(self, volume: Volume, number: int) -> Any:
        stored = self._planes(volume)
        labels = _labels_in(stored)
        # Segments are numbered from 1 without gaps, so a label's own number goes in its name.
        planes = np.where(stored > 0, np.searchsorted(labels, stored) + 1, 0)
        planes = np.ascontiguousarray(planes, np.uint8 if labels.size < 256 else np.uint16)
        algorithm = hd.AlgorithmIdentificationSequence("mrviewer", _IMAGE_PROCESSING, VERSION)
        segments = [
            hd.seg.SegmentDescription(
                segment,
                _short(volume.labels.get(label) or f"{_short(volume.name, 56)} {label}"),
                _TISSUE,
                _TISSUE,
                "AUTOMATIC",
                algorithm,
            )
            for segment, label in enumerate(map(int, labels), 1)
        ]
        return hd.seg.Segmentation(
            segmentation_type="LABELMAP",  # dcm2niix misreads the older kind, of one bit a pixel.
            segment_descriptions=segments,
            omit_empty_frames=False,
            **self._placed(volume, planes, number),
        )

    def key_image(self, title: str, picture: Array, series: str, number: int, instance: int) -> Any:
        image = hd.sc.SCImage.from_ref_dataset(
            self.sources[0],
            np.ascontiguousarray(picture),
            "RGB",
            8,
            "PATIENT",
            patient_orientation=("L", "P"),
            **self._identity("Key images", series, number, instance),
        )
        image.PatientOrientation = ""  # It has several views, each with its own letters.
        image.ImageComments = _short(title, 1024)
        return image
