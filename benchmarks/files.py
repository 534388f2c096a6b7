"""How fast scans open, against dcm2niix and nibabel: `python -m benchmarks.files DATA_FOLDER`.

Each figure is the best of several runs with the files cached, in wall time and in CPU time. mrviewer's
includes listing the folder, the checksum and scaling to float32, but not starting Python. dcm2niix writes
uncompressed NIfTI.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dcm2niix
import nibabel as nib
import numpy as np
import pydicom

from mrviewer.io.images import load, load_all

RUNS = 5
# Real series, lengthened to a clinical size: the pattern of one file, then slices and frames.
LENGTHENED = {
    "Siemens classic": ("phantom-pd-t2/In/*/*/0001.dcm", 20, 60),
    "Philips classic": ("philips-4d/In/*/*/*01_01.dcm", 20, 60),
    "GE classic": ("ge-siemens-multiecho/In/GE/*/*.17", 192, 1),
    "Siemens mosaic": ("siemens-mosaic/In/*/ax/axasc35/*73", 1, 120),
    "Diffusion mosaic": ("siemens-mosaic/In/*/ax/axasc35/*73", 1, 60),
    "Diffusion, through dcm2niix": ("phantom-pd-t2/In/*/*/0001.dcm", 20, 30),
    "JPEG lossless mosaic": ("siemens-mosaic/In/*/*/*/jpg1.dcm", 1, 60),
    "Siemens enhanced": ("enhanced/In/*/*/6_1.dcm", 1, 200),
}


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def best(work):
    runs = []
    for _ in range(RUNS):
        wall, cpu = time.perf_counter(), cpu_seconds()
        work()
        runs.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    return np.min(runs, axis=0)


def compare(name, ours, theirs, target):
    mine, peer = best(ours), best(theirs)
    wall, cpu = mine / peer
    print(
        f"  {name:44}{mine[0] * 1e3:7.0f} ms against {peer[0] * 1e3:5.0f}: {wall:4.2f}× wall, {cpu:4.2f}× CPU"
        f"  {'met' if wall <= target else 'SHORT'}"
    )


def lengthen(path, slices, frames, folder):
    folder.mkdir()
    image = pydicom.dcmread(path)
    if folder.name.startswith("Diffusion"):
        image.ImageType.insert(2, "DIFFUSION")
    image.pop(0x0019109E, None)  # GE's name for a field map.
    image.pop(0x20011018, None)  # Philips's count of slices.
    first, cosines = (
        np.array(image.get(name, ())) for name in ("ImagePositionPatient", "ImageOrientationPatient")
    )
    for index in range(slices * frames):
        frame, place = divmod(index, slices)
        image.SOPInstanceUID, image.InstanceNumber = pydicom.uid.generate_uid(), index + 1
        image.AcquisitionNumber = image.TemporalPositionIdentifier = frame + 1
        image.AcquisitionTime = f"12{2 * frame // 60:02}{2 * frame % 60:02}"
        for each in image.get("PerFrameFunctionalGroupsSequence", ()):
            each.FrameContentSequence[0].TemporalPositionIndex = frame + 1
        if slices > 1:
            position = first + 4 * place * np.cross(cosines[:3], cosines[3:])
            image.ImagePositionPatient = position.round(4).tolist()
        image.save_as(folder / str(index))
    return folder


def main(data, scratch):
    def against_dcm2niix(name, folder):
        command = [dcm2niix.bin, "-g", "i", "-w", "1", "-z", "n", "-o", scratch, folder]
        compare(
            name,
            lambda: load_all(folder),
            lambda: subprocess.run(command, capture_output=True, check=True),
            1.5,
        )

    print(f"DICOM, within 1.5 times dcm2niix's time ({os.cpu_count()} cores)")
    for folder in sorted((data / "dicom").glob("*/In")):
        against_dcm2niix(folder.parent.name, folder)
    for name, (pattern, slices, frames) in LENGTHENED.items():
        folder = lengthen(next((data / "dicom").glob(pattern)), slices, frames, scratch / name)
        against_dcm2niix(f"{name}, {slices * frames} files", folder)
    print(".nii.gz, no slower than nibabel's read to float32")
    for pattern in (
        "formats/48*/RAS*",
        "formats/*/example4d.nii*",
        "colin27/ch2.*",
        "ms-contrasts/*/*FLAIR*",
        "ms-followup/*01/*2_FLAIR*",
    ):
        for path in sorted(data.glob(pattern))[:1]:
            compare(
                str(path.relative_to(data)),
                lambda path=path: load(path),
                lambda path=path: nib.load(path).get_fdata(dtype=np.float32),
                1,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else os.environ["MRVIEWER_TEST_DATA"]), Path(scratch))
