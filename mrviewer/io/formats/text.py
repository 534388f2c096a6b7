"""Small files that are read whole: tables, models and recipes."""

import hashlib
from pathlib import Path

from mrviewer.core.errors import InputError
from mrviewer.core.table import Document
from mrviewer.core.volume import Source

DOCUMENT_SUFFIXES = (".json", ".toml")
MOST_MEGABYTES = 100


def read_whole(path: Path) -> tuple[bytes, Source]:
    try:
        if path.stat().st_size > MOST_MEGABYTES * 1e6:
            raise InputError(f"{path}: it is larger than the limit of {MOST_MEGABYTES} MB for such a file.")
        content = path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file.") from None
    except OSError as error:
        raise InputError(f"{path}: it cannot be opened ({error.strerror}).") from None
    if not content.strip():
        raise InputError(f"{path}: the file is empty.")
    return content, Source(path.absolute(), hashlib.sha256(content).hexdigest())


def decode(content: bytes, path: Path) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8 (in Excel, CSV UTF-8).") from None


def read_document(path: Path) -> Document:
    content, source = read_whole(path)
    return Document(decode(content, path), name=path.stem, source=source)
