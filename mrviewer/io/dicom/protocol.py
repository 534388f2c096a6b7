"""What the scanner recorded about a series, in BIDS's keys and units."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from mrviewer.core.volume import Acquisition
from mrviewer.io.dicom.image import Image, start_of_series
from mrviewer.io.formats.bids_sidecar import NUMBER_KEYS, TEXT_KEYS
from mrviewer.io.privacy.patients import IDENTIFIERS, TYPED_BY_STAFF, patient_key, without_identifiers

# A BIDS key's attributes, where they are not just the one of the same name. The first that is set counts.
_SPELT = {
    "ManufacturersModelName": ("ManufacturerModelName",),
    "SequenceName": ("SequenceName", "PulseSequenceName", "GeSequence"),
    "ImagingFrequency": ("ImagingFrequency", "TransmitterFrequency"),
    "EchoTime": ("EffectiveEchoTime", "EchoTime"),
    "InversionTime": ("InversionTime", "InversionTimes"),
}
_EXACT = ("ImagingFrequency", "SeriesNumber")  # The rest have passed through float32.
_SIEMENS_COIL = re.compile(rb'sCoilElementID\.tCoilID\s*=\s*"+([\w .-]{1,64})"')
_MAKERS = {"SIEMENS": "Siemens", "GE": "GE", "PHILIPS": "Philips", "CANON": "Canon", "TOSHIBA": "Toshiba"}
_UNITS = {"BQML": "Bq/mL", "CNTS": "counts", "GML": "g/mL", "CPS": "counts/s"}


def acquisition(image: Image) -> Acquisition:
    header = image.header
    identifiers = [header.text(name) for name in IDENTIFIERS]
    protocol: dict[str, Any] = {}
    for key in TYPED_BY_STAFF:
        protocol[key] = without_identifiers(header.text(key), *identifiers)
    for key in TEXT_KEYS:
        protocol[key] = next(filter(None, map(header.text, _SPELT.get(key, [key]))), "")
    for key in NUMBER_KEYS:
        value = next(filter(None, map(header.number, _SPELT.get(key, [key]))), 0)
        value = float(f"{value / (1000 if key.endswith('Time') else 1):.{9 if key in _EXACT else 6}g}")
        protocol[key] = int(value) if value.is_integer() else value
    maker = protocol["Manufacturer"]
    protocol["Manufacturer"] = _MAKERS.get(re.split(r"[\W_]", maker.upper())[0], maker)
    protocol["InPlanePhaseEncodingDirectionDICOM"] = header.text("InPlanePhaseEncodingDirection")[:3]
    if protocol["Manufacturer"] == "Siemens" and not protocol["ReceiveCoilName"]:
        protocol["ReceiveCoilName"] = _siemens_coil(image)
    protocol["ImageType"] = list(filter(None, header.text("ImageType").split("\\")))
    protocol["Units"] = "HU" if protocol["Modality"] == "CT" else _UNITS.get(header.text("Units"), "")
    recorded = {key: value for key, value in protocol.items() if value}
    return Acquisition(patient_key(*identifiers), start_of_series(header), recorded)


def _siemens_coil(image: Image) -> str:
    """Classic Siemens files name the coil only in a private dump of the protocol, too large to keep."""
    with suppress(OSError), Path(image.file.path).open("rb") as file:
        if found := _SIEMENS_COIL.search(file.read(image.file.pixels_at)):
            return found[1].decode()
    return ""
