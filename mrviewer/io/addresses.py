"""What a path that the user gave points at, as in `study@flair`."""

import os
from pathlib import Path


def split_address(address: str | os.PathLike[str]) -> tuple[Path, str]:
    """The file or folder, and the choice after its @. An @ in a name that exists is part of the name."""
    text = os.path.expanduser(address)  # noqa: PTH111
    for cut in [len(text), *(at for at in reversed(range(1, len(text))) if text[at] == "@")]:
        if os.path.exists(text[:cut]):  # noqa: PTH110
            return Path(text[:cut]), text[cut + 1 :]
    return Path(text), ""


def folder_meant(place: Path) -> Path | None:
    """A DICOMDIR stands for its folder: its records are often stale, and its files always lie under it."""
    if place.is_dir():
        return place.absolute()
    return place.absolute().parent if place.name.upper().startswith("DICOMDIR") else None
