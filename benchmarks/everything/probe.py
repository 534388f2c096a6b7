"""One figure, in a process of its own: probe WAY FEATURE INPUTS OUTPUT. It prints JSON."""

import json
import os
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import mrviewer
from benchmarks.everything.features import FEATURES
from mrviewer.core.threads import in_shared_work

_ENOUGH_SECONDS = 2.0
_MOST_RUNS = 5


def _time_threaded_steps() -> Counter:
    """Fills with the seconds that each function spends waiting on the pool."""
    steps, threaded = Counter(), mrviewer.Task.map

    def timed(*arguments, **options):
        start = time.perf_counter()
        values = threaded(*arguments, **options)
        if not in_shared_work.get():
            frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
            caller = next(each for each in frames if each.f_globals["__name__"] != mrviewer.Task.__module__)
            steps[f"{Path(caller.f_code.co_filename).stem}.{caller.f_code.co_name}"] += (
                time.perf_counter() - start
            )
        return values

    mrviewer.Task.map = timed
    return steps


def measure(way: str, name: str, folder: Path, out: Path) -> dict:
    feature, steps = FEATURES[name], _time_threaded_steps()
    work = (feature.peer.prepare if way == "peer" else getattr(feature, way))(folder, out)

    def once() -> dict:
        steps.clear()
        start = time.perf_counter()
        work()
        return {"seconds": time.perf_counter() - start, "steps": dict(steps)}

    runs = [once()]
    if way == "python":
        runs = [once()]  # The first loaded the kernels.
    while (
        way != "window" and len(runs) < _MOST_RUNS and sum(run["seconds"] for run in runs) < _ENOUGH_SECONDS
    ):
        runs.append(once())
    return min(runs, key=lambda run: run["seconds"])


if __name__ == "__main__":
    way, name, folder, out = sys.argv[1:]
    if way == "window":
        from PyQt6.QtWidgets import QApplication

        app = QApplication(["mrviewer"])
    try:
        print(json.dumps(measure(way, name, Path(folder), Path(out))), flush=True)
    except mrviewer.InputError:
        os._exit(2)
    os._exit(0)  # Without being asked about unsaved work.
