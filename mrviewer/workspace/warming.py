"""Compiling the kernels before they are needed, by running the demos in a process of its own.

A compiler in the window's process would compete with it for the GIL. This one only fills numba's cache.
"""

import os
import subprocess
import sys
import threading
from pathlib import Path

from mrviewer import algorithms
from mrviewer.algorithms.kernel import cache_folder
from mrviewer.core.task import Task
from mrviewer.workspace.demo import DEFAULT, parts, run_demo
from mrviewer.workspace.display import default_display
from mrviewer.workspace.scene import Part, shoot

_STAMP = "warmed"


def _edition() -> str:
    """It changes whenever numba would refuse its cache."""
    import numba

    newest = max(path.stat().st_mtime for path in Path(algorithms.__file__).parent.rglob("*.py"))
    return f"{sys.version} {numba.__version__} {newest}"


def start() -> "subprocess.Popen[bytes] | None":
    """Unless it has been done. The process ends when its input is closed, so it cannot outlive this one."""
    folder = cache_folder()
    if folder is None or ((stamp := folder / _STAMP).exists() and stamp.read_text() == _edition()):
        return None
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(stamp)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"MRVIEWER_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _warm(stamp: Path) -> None:
    import psutil

    psutil.Process().nice(psutil.IDLE_PRIORITY_CLASS if sys.platform == "win32" else 19)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    edition, task = _edition(), Task()
    try:
        commonest_first = dict.fromkeys([*parts(DEFAULT), *parts("all")])
        results = (result for part in commonest_first for _, result in run_demo(part, task))
        for number, result in enumerate(results):
            if number == 0:
                volume = next(iter(result.maps.values()))
                shoot((Part("", volume, 0, default_display(volume)),), (0, 0), 1, (8, 8), task)
    finally:
        stamp.write_text(edition)  # Even after a failure, which the next launch would only repeat.


if __name__ == "__main__":
    _warm(Path(sys.argv[1]))
