"""Opening an image, whatever its format."""

import os
from pathlib import Path

from mrviewer.core.errors import InputError
from mrviewer.core.volume import Volume
from mrviewer.io.nifti import SUFFIXES, read_nifti


def load(path: str | os.PathLike[str]) -> Volume:
    """Read a NIfTI image into memory. Anything that cannot be read raises `InputError`."""
    file = Path(path).expanduser()
    try:
        size = file.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{file}: there is no such file.") from None
    except OSError as error:
        raise InputError(f"{file}: it cannot be opened ({error.strerror}).") from None
    if file.is_dir():
        raise InputError(f"{file}: this is a folder. Choose a NIfTI file (.nii or .nii.gz).")
    if size == 0:
        raise InputError(f"{file}: the file is empty.")
    if not file.name.lower().endswith(SUFFIXES):
        raise InputError(f"{file}: this is not a NIfTI image (.nii, .nii.gz, or .hdr with .img).")
    return read_nifti(file)
