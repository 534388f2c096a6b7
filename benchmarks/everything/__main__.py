"""Every feature through Python, the command line and the window, at three sizes, with the gaps ranked.

    python -m benchmarks.everything [--only FEATURE...] [--sizes SIZE...] [--ways WAY...] [--topics]

Each figure comes from a process of its own, with that process's peak memory.

  python    scans in memory and kernels loaded; the best of up to five runs, within two seconds
  one-core  the same on one thread
  peer      the other tool, timed in the same way; not at ten times the size, where ANTs needs many minutes
  command   the whole process, files included
  first     the same with no kernel compiled
  window    from the click until the result is on screen, in a new window

`--topics` then runs each topic's own benchmark, for accuracy, real scans and napari.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.everything.features import FEATURES

SIZES = ("slice", "usual", "tenfold")
WAYS = ("python", "one-core", "command", "first", "window", "peer")
_SIZES_OF = {"one-core": ("usual",), "first": ("usual",), "peer": ("slice", "usual")}
_TOPICS = (
    "segment prior_drag preparation change perfusion perfusion_maps levels atrophy classify qa batch"
    " files workspace lasso window"
)
_TWO_CORES = 1.7
_HEAVY_SECONDS = 0.1


@dataclass(frozen=True)
class Figure:
    seconds: float
    megabytes: float
    steps: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds >= 0.1 else 3}f} s, {self.megabytes:,.0f} MB"


def measure(way: str, name: str, folder: Path) -> Figure | None:
    """None where the input is refused."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as printed:
        (out := Path(scratch, "out")).mkdir()
        environment = os.environ | {"MRVIEWER_HOME": scratch, "QT_QPA_PLATFORM": "offscreen"}
        environment |= {
            "one-core": {"MRVIEWER_THREADS": "1"},
            "first": {"NUMBA_CACHE_DIR": scratch},
        }.get(way, {})
        if is_command := way in ("command", "first"):
            words = ["mrviewer", *FEATURES[name].command(folder, out)]
        else:
            words = ["benchmarks.everything.probe", way.replace("one-core", "python"), name, folder, out]
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", *words], env=environment, stdout=printed, stderr=printed
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        printed.seek(0)
        if process.returncode == 2:
            return None
        if process.returncode not in (0, 3):
            sys.exit(f"{name}, {way}: {printed.read()}")
        found = {"seconds": seconds} if is_command else json.loads(printed.readlines()[-1])
        return Figure(**found, megabytes=usage.ru_maxrss / 1000)


def gaps(name: str, figures: dict[tuple[str, str], Figure]) -> Iterator[tuple[float, str]]:
    """For each target, how many times short of it the feature is, and the figure in words."""
    peer = FEATURES[name].peer
    for (size, way), figure in figures.items():
        ours = figures.get((size, "python"))
        if way == "peer" and ours:
            ratio = figure.seconds / ours.seconds
            yield peer.target / ratio, f"{size}: {ratio:.1f} times as fast as {peer.name} ({peer.target:.2g})"
        if way == "one-core" and ours:
            for step, seconds in figure.steps.items():
                if seconds > _HEAVY_SECONDS:
                    ratio = seconds / ours.steps[step]
                    yield _TWO_CORES / ratio, f"{step} gains {ratio:.2f} from two cores ({_TWO_CORES})"
        if size == "tenfold" and (usual := figures.get(("usual", way))):
            for quantity in ("seconds", "megabytes"):
                ratio = getattr(figure, quantity) / getattr(usual, quantity)
                yield ratio / 10, f"{way}: {ratio:.1f} times the {quantity} at ten times the size (10)"


def table(folder: Path, names: list[str], sizes: list[str], ways: list[str]) -> None:
    print(f"| Feature | Size | {' | '.join(ways)} |\n|---|---|{'---|' * len(ways)}")
    ranked = []
    for name in names:
        figures = {}
        for size in sizes:
            cells = dict.fromkeys(ways, "")
            for way in ways:
                exists = getattr(FEATURES[name], {"one-core": "python", "first": "command"}.get(way, way))
                if exists and size in _SIZES_OF.get(way, SIZES):
                    if figure := measure(way, name, folder / size):
                        figures[size, way] = figure
                    cells[way] = str(figure or "refused")
            if (alone := figures.get((size, "one-core"))) and (both := figures.get((size, "python"))):
                threaded = sum(alone.steps.values()) / (sum(both.steps.values()) or float("nan"))
                cells["one-core"] = f"{alone.seconds / both.seconds:.2f}×, threaded steps {threaded:.2f}×"
            print(f"| {name} | {size} | {' | '.join(cells.values())} |", flush=True)
        ranked += [(gap, f"{name}, {words}") for gap, words in gaps(name, figures)]
    short = sorted((each for each in ranked if each[0] > 1), reverse=True)
    print(f"\n{len(short)} of {len(ranked)} figures miss their target (in brackets). Worst first:")
    print(*(f"  {words}" for _, words in short), sep="\n")


def starting() -> None:
    def best(*words: str) -> float:
        command = [sys.executable, *words]
        return min(timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=7))

    ratio = best("-m", "mrviewer", "--help") / best("-c", "import numpy")
    print(f"--help takes {ratio:.1f} times as long as importing numpy (target 3)")


def ceiling() -> None:
    """In another process, because a child's peak memory starts from its parent's."""
    subprocess.run([sys.executable, "-m", "benchmarks.everything.ceiling"], check=True)


def main() -> None:
    has_peers = importlib.util.find_spec("ants") is not None
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="FEATURE", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS if has_peers else WAYS[:-1])
    parser.add_argument("--topics", action="store_true")
    parser.add_argument("--keep", type=Path, help="Keep the inputs here, for the next run.")
    options = parser.parse_args()
    if options.only == list(FEATURES):
        starting()
        ceiling()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if missing := [size for size in options.sizes if not (folder / size / "recipe.toml").exists()]:
            # Elsewhere, because a child's peak memory starts from its parent's.
            subprocess.run(
                [sys.executable, "-m", "benchmarks.everything.inputs", folder, *missing], check=True
            )
        table(folder, options.only, options.sizes, options.ways)
    for topic in _TOPICS.split() if options.topics else ():
        print(f"\n## {topic}", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{topic}"], check=True)


if __name__ == "__main__":
    main()
