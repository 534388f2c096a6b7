"""Telling patients apart, and keeping their identifiers out of everything else."""

import hashlib
import re

from mrviewer.core.names import printable

IDENTIFIERS = ("PatientName", "PatientID", "PatientBirthDate")
TYPED_BY_STAFF = ("SeriesDescription", "ProtocolName")

_WORD = re.compile(r"[^\W_]+")
_SHORTEST = 3


def patient_key(name: str, identifier: str, birth_date: str) -> str:
    """Equal for one person's scans, and empty where nothing says who it is.

    Names are retyped and change, so an ID goes with the birth date where there is one. An ID alone is not
    enough, since anonymisers give everyone the same.
    """
    words = " ".join(_WORD.findall(name.casefold())[:2])
    identifier, born = identifier.strip().casefold(), re.sub(r"\D", "", birth_date)
    parts = (identifier, born) if identifier and born else (identifier, born, words)
    return hashlib.sha256(repr(parts).encode()).hexdigest() if any(parts) else ""


def _finder(name: str, identifier: str, birth_date: str) -> re.Pattern[str]:
    """Finds any part of the patient's name, the ID and the birth date."""
    secrets = [
        re.escape(word) for word in (identifier.strip(), *_WORD.findall(name)) if len(word) >= _SHORTEST
    ]
    if len(born := re.sub(r"\D", "", birth_date)) == 8:
        year, month, day = born[:4], born[4:6], born[6:]
        secrets += [
            r"\W?".join(order) for order in ((year, month, day), (day, month, year), (month, day, year))
        ]
    return re.compile(rf"(?<![^\W\d_])(?:{'|'.join(secrets) or '(?!)'})(?![^\W\d_])", re.IGNORECASE)


def identifiers_in(text: str, *identifiers: str) -> tuple[str, ...]:
    return tuple(_finder(*identifiers).findall(text))


def without_identifiers(text: str, *identifiers: str) -> str:
    """Text that staff may have typed, less the patient's name, ID and birth date, given in that order."""
    return " ".join(printable(_finder(*identifiers).sub("", text)).split())
