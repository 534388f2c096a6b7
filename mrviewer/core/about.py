"""What the program says about itself, and where its shipped files are."""

from pathlib import Path

VERSION = "0.1.0"
DISCLAIMER = "Research software, not a medical device."


def resource(name: str) -> Path:
    """A file of `resources/`, which a wheel holds inside the package and a checkout beside it."""
    package = Path(__file__).parent.parent
    packaged = package / "_resources"
    return (packaged if packaged.is_dir() else package.parent / "resources") / name
