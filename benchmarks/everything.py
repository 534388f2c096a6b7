"""Every analysis through Python, the command line and the window, at three sizes.

    python -m benchmarks.everything [--only COMMAND...] [--sizes SIZE...] [--ways WAY...] [--peers]

Each figure is one run in a process of its own, with its peak memory. `python` is the second call on scans
in memory, and `one-core` the same on one thread. `command` is the whole process, files included, and
`first` the same with no kernel compiled. `window` runs from the click on Run until the result is on screen.
`--peers` then runs each topic's own benchmark, which times its peer beside it.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import mrviewer
from benchmarks.inputs import SIZES, requests, write_inputs
from mrviewer.analyses import declaration
from mrviewer.batch.scripts import as_commands
from mrviewer.core.step import Step
from mrviewer.io.inputs import load_input

WAYS = ("python", "command", "window", "one-core", "first")
TOPICS = (
    "segment prior_drag preparation change perfusion perfusion_maps levels atrophy classify qa batch"
    " files workspace lasso window"
)


def in_python(command, values):
    analysis = declaration(command).build(values, load_input)
    if "tenfold" not in str(values):  # Loading the kernels is lost in a run of that size.
        analysis.run()
    start = time.perf_counter()
    analysis.run()
    return time.perf_counter() - start


def in_the_window(command, values):
    from PyQt6.QtWidgets import QApplication

    from benchmarks.window_probes import at_the_window

    _app = QApplication(["mrviewer"])
    user = at_the_window()
    panel = user.window.tasks.for_command(command)

    def opened(item):
        if isinstance(item, dict):
            return user.workspace.rois.add(mrviewer.Roi(**item))
        if not isinstance(item, Path) or item.suffix == ".csv":
            return load_input(item) if isinstance(item, Path) else item
        user.drop(item)
        return user.workspace.layers[-1]

    values = {
        name: list(map(opened, each)) if isinstance(each, list) else opened(each)
        for name, each in values.items()
    }
    user.task(panel.title).form.fill(values)
    user.wait()
    start = time.perf_counter()
    user.click(panel.run_button)
    user.wait_until(lambda: panel.outcome or panel.message.text())
    user.window.repaint()
    if panel.outcome is None:
        raise mrviewer.InputError(panel.message.text())
    return time.perf_counter() - start


def measure(way, command, folder):
    """Seconds and peak megabytes, or None where the input is refused."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"MRVIEWER_HOME": scratch, "QT_QPA_PLATFORM": "offscreen"}
        environment |= {
            "one-core": {"MRVIEWER_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            "first": {"NUMBA_CACHE_DIR": scratch},
        }.get(way, {})
        words = ["benchmarks.everything", "--probe", way, command, str(folder)]
        if way in ("command", "first"):
            words = shlex.split(as_commands([Step(f"{scratch}/out", command, requests(folder)[command])]))
        start = time.perf_counter()
        with Path(scratch, "printed").open("w+") as printed:
            process = subprocess.Popen(
                [sys.executable, "-m", *words], env=environment, stdout=printed, stderr=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
            if process.returncode == 2:
                return None
            if process.returncode not in (0, 3):
                raise RuntimeError(f"{shlex.join(words)} ended with status {process.returncode}")
            printed.seek(0)
            return seconds if way in ("command", "first") else float(printed.read()), usage.ru_maxrss / 1000


def starting():
    def best(*words):
        def once():
            start = time.perf_counter()
            subprocess.run([sys.executable, *words], check=True, capture_output=True)
            return time.perf_counter() - start

        return min(once() for _ in range(7))

    ratio = best("-m", "mrviewer", "--help") / best("-c", "import numpy")
    print(f"--help takes {ratio:.1f}× importing numpy (target 3)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(requests(Path())))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--keep", type=Path, help="Keep the inputs here, for the next run.")
    parser.add_argument("--probe", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.probe:
        way, command, folder = options.probe
        try:
            print(
                (in_the_window if way == "window" else in_python)(command, requests(Path(folder))[command]),
                flush=True,
            )
        except mrviewer.InputError:
            os._exit(2)
        os._exit(0)

    starting()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if missing := [size for size in options.sizes if not (folder / size / "costs.csv").exists()]:
            # Elsewhere, because a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as elsewhere:
                elsewhere.submit(write_inputs, folder, missing).result()
        print(f"| Analysis | Size | {' | '.join(options.ways)} |\n|---|---|{'---|' * len(options.ways)}")
        for command in options.only:
            for size in options.sizes:
                cells = []
                for way in options.ways:
                    if way in ("one-core", "first") and size != "usual":
                        cells.append("")
                    elif found := measure(way, command, folder / size):
                        cells.append(f"{found[0]:.2f} s, {found[1]:,.0f} MB")
                    else:
                        cells.append("refused")
                print(f"| {command} | {size} | {' | '.join(cells)} |", flush=True)
    for topic in TOPICS.split() if options.peers else ():
        print(f"\n## {topic}", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{topic}"], check=True)


if __name__ == "__main__":
    main()
