"""The program's entry in a Linux desktop's menu of applications."""

import re
import sys
from pathlib import Path

from mrviewer.core.about import DISCLAIMER, resource
from mrviewer.core.errors import InputError


def _argument(text: str) -> str:
    """Quoted for `Exec`, whose backslashes are read twice: as any value's, and as a command's."""
    quoted = re.sub(r'(["`$\\])', r"\\\1", text)
    return '"' + quoted.replace("\\", "\\\\").replace("%", "%%") + '"'


def install_entry() -> Path:
    """For this user. It starts this very installation, which need not be on the desktop's PATH."""
    from platformdirs import user_data_path

    path = user_data_path() / "applications" / "mrviewer.desktop"
    lines = (
        "[Desktop Entry]",
        "Type=Application",
        "Name=mrviewer",
        "GenericName=Brain MR viewer",
        f"Comment=View and analyse brain MR. {DISCLAIMER}",
        f"Exec={_argument(sys.executable)} -m mrviewer %F",
        f"Icon={resource('mrviewer.svg')}",
        "Categories=Science;MedicalSoftware;",
        "Keywords=MRI;NIfTI;DICOM;",
        "StartupWMClass=mrviewer",
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: it could not be written ({error.strerror}).") from None
    return path
