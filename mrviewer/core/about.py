"""What the program says about itself, and where its shipped files are."""

import os
from pathlib import Path

VERSION = "0.3.0"
DISCLAIMER = "Research software, not a medical device."


def resource(name: str) -> Path:
    """A file of `resources/`, which a wheel holds inside the package and a checkout beside it."""
    package = Path(__file__).parent.parent
    packaged = package / "_resources"
    return (packaged if packaged.is_dir() else package.parent / "resources") / name


def home() -> Path:
    """Where the user's settings, autosaves and QA history are kept. It may not exist yet."""
    from platformdirs import user_data_path

    return Path(os.environ.get("MRVIEWER_HOME") or user_data_path("mrviewer", appauthor=False))
