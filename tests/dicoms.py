"""Small DICOM series with known voxels, written by pydicom, and dcm2niix as a second opinion."""

import copy
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import dcm2niix
import nibabel as nib
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from mrviewer import Grid, Volume
from tests.scans import affine_for

IDENTIFIERS = {"PatientName": "Zürcher^Quilla", "PatientID": "MRN7734001", "PatientBirthDate": "19610419"}
SECRETS = ("zürcher", "z\\u00fcrcher", "quilla", "mrn7734001", "19610419", "1961-04-19")
_LPS = np.diag([-1.0, -1, 1, 1])


def scan(shape=(10, 8, 5), turn=(10, -20, 30), seed=0) -> Volume:
    """Every voxel differs from its neighbours, so any flip or shuffle shows."""
    data = np.random.default_rng(seed).integers(1, 4000, shape).astype(np.float32)
    return Volume(data, Grid(shape[:3], affine_for(shape[:3], (1.5, 2, 4), turn)))


def slices(truth: Volume, times=None, start=datetime(2021, 3, 4, 10), **fields) -> list[Dataset]:
    """Classic images, frame by frame. The array's first axis runs along a row, and its second down."""
    along, down, step, origin = (_LPS @ truth.grid.affine)[:3].T
    width, height, thickness = truth.grid.spacing
    count, key = truth.grid.shape[2], [str(start), str(fields.get("PatientID"))]
    series = uid.generate_uid(entropy_srcs=[*key, str(fields.get("SeriesNumber"))])
    common = IDENTIFIERS | {
        "SpecificCharacterSet": "ISO_IR 100",
        "SOPClassUID": uid.MRImageStorage,
        "StudyInstanceUID": uid.generate_uid(entropy_srcs=key),
        "FrameOfReferenceUID": uid.generate_uid(entropy_srcs=[*key, "frame"]),
        "SeriesInstanceUID": series,
        "StudyDate": f"{start:%Y%m%d}",
        "StudyTime": f"{start:%H%M%S}",
        "Modality": "MR",
        "Manufacturer": "SIEMENS",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "SeriesNumber": 7,
        "SeriesDescription": "t2_flair",
        "RepetitionTime": 1500,
        "EchoTime": 30,
        "ImageOrientationPatient": np.round([*along / width, *down / height], 8).tolist(),
        "PixelSpacing": np.round([height, width], 6).tolist(),
        "SliceThickness": round(thickness, 6),
    }
    images = []
    for frame in range(truth.frames):
        time = start + timedelta(seconds=1.5 * frame if times is None else times[frame])
        for place in range(count):
            image = Dataset()
            image.file_meta = FileMetaDataset()
            image.update(common)
            image.InstanceNumber = frame * count + place + 1
            image.AcquisitionTime = f"{time + timedelta(seconds=0.01 * place):%H%M%S.%f}"
            image.ImagePositionPatient = np.round(origin + place * step, 5).tolist()
            image.set_pixel_data(truth.frame(frame)[:, :, place].T.astype(np.uint16), "MONOCHROME2", 12)
            image.update(fields)
            images.append(image)
    return images


def item(**fields) -> list[Dataset]:
    dataset = Dataset()
    dataset.update(fields)
    return [dataset]


def enhanced(images: list[Dataset]) -> Dataset:
    """The same images as the frames of one file, in the order given."""
    whole = copy.deepcopy(images[0])
    whole.SOPClassUID, whole.NumberOfFrames = uid.EnhancedMRImageStorage, len(images)
    whole.PixelData = b"".join(image.PixelData for image in images)
    whole.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=whole.ImageOrientationPatient),
        PixelMeasuresSequence=item(PixelSpacing=whole.PixelSpacing, SliceThickness=whole.SliceThickness),
        MRTimingAndRelatedParametersSequence=item(RepetitionTime=whole.RepetitionTime),
    )
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=image.ImagePositionPatient),
            MREchoSequence=item(EffectiveEchoTime=float(image.EchoTime)),
            FrameContentSequence=item(FrameAcquisitionDateTime=image.StudyDate + image.AcquisitionTime),
            PixelValueTransformationSequence=item(
                RescaleSlope=image.get("RescaleSlope", 1), RescaleIntercept=image.get("RescaleIntercept", 0)
            ),
        )[0]
        for image in images
    ]
    for name in ("ImageOrientationPatient", "ImagePositionPatient", "PixelSpacing", "SliceThickness"):
        delattr(whole, name)
    del whole.RepetitionTime, whole.EchoTime, whole.AcquisitionTime
    return whole


def store(folder: Path, images: list[Dataset]) -> Path:
    """Under names that say nothing of the order."""
    folder.mkdir(parents=True, exist_ok=True)
    first = len(list(folder.iterdir()))
    for number, image in zip(np.random.default_rng(0).permutation(len(images)), images, strict=True):
        image.save_as(folder / f"IM{first + number}", enforce_file_format=True)
    return folder


def by_dcm2niix(path: Path, output: Path) -> list[Volume]:
    output.mkdir()
    single = ["-s", "y"] if path.is_file() else []
    subprocess.run([dcm2niix.bin, "-g", "i", *single, "-o", output, path], check=True, capture_output=True)
    images = map(nib.load, sorted(output.glob("*.nii")))
    return [Volume(image.get_fdata(), Grid(image.shape[:3], image.affine)) for image in images]


def assert_same(volume: Volume, truth: Volume) -> None:
    """The same values in the same places, whatever the axis order."""
    volume, truth = volume.canonical(), truth.canonical()
    np.testing.assert_allclose(volume.grid.affine, truth.grid.affine, atol=2e-3)
    np.testing.assert_allclose(volume.data, truth.data, rtol=1e-5)
