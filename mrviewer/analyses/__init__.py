"""One declaration for each analysis. Listing it here gives it a command and a Python function."""

from importlib import import_module

from mrviewer.analyses.base import Analysis

_CLASSES = {
    "segment": "Segment",
    "subtract": "Subtract",
    "perfusion": "Perfusion",
    "fuse": "Fuse",
    "mask": "BrainMask",
    "register": "Register",
    "simulate": "Simulate",
}
COMMANDS = tuple(_CLASSES)


def declaration(command: str) -> type[Analysis]:
    return getattr(import_module(f"{__name__}.{command}"), _CLASSES[command])
