"""The window's speed and soundness, beside napari's: xvfb-run python -m benchmarks.window [PART ...]

Parts: launch, scroll, pauses, memory, random. Each measurement has a process of its own.
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA = Path(os.environ.get("MRVIEWER_TEST_DATA", "."))
SCAN = DATA / "ms-contrasts/mild/T1.nii.gz"
LAUNCHES = 3

# Each prints the clock as soon as the scan has been painted.
OUR_LAUNCH = """
import os, sys, time
from mrviewer.cli import main
from mrviewer.gui.views.canvas import SliceCanvas
paint = SliceCanvas.paintEvent
def watched(view, event):
    paint(view, event)
    if view.layers():
        print(time.time(), flush=True)
        os._exit(0)
SliceCanvas.paintEvent = watched
main(sys.argv[1:])
"""
NAPARI_LAUNCH = """
import os, sys, time
import napari, nibabel, numpy
viewer = napari.Viewer()
viewer.add_image(numpy.asarray(nibabel.load(sys.argv[1]).dataobj, dtype="float32").T)
def drawn(_):
    print(time.time(), flush=True)
    os._exit(0)
viewer.window._qt_viewer.canvas._scene_canvas.events.draw.connect(drawn, position="last")
napari.run()
"""


def python(*arguments: str) -> str:
    """The last line that it prints. Its settings and autosaves are thrown away."""
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"MRVIEWER_HOME": home, "XDG_CONFIG_HOME": home, "QT_API": "pyqt6"}
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.splitlines()[-1]


def probe(name: str) -> dict:
    return json.loads(python("-m", "benchmarks.window_probes", name))


def launch() -> None:
    def seconds(script: str) -> float:
        start = time.time()
        return float(python("-c", script, str(SCAN))) - start

    compileall.compile_dir(Path(__file__).parent.parent / "mrviewer", quiet=1)  # As installing does.
    pairs = [(seconds(OUR_LAUNCH), seconds(NAPARI_LAUNCH)) for _ in range(LAUNCHES)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(f"Launch to first image: {ours:.2f} s, napari {theirs:.2f} s: {ours / theirs:.2f} (at most 0.33)")


def scroll() -> None:
    ours, theirs = probe("scroll"), probe("napari_scroll")
    print("One scroll step with an overlay, three views against napari's one (at most 0.5):")
    for case, step in ours.items():
        print(f"  {case}: {step:.1f} ms, napari {theirs[case]:.1f} ms: {step / theirs[case]:.2f}")


def pauses() -> None:
    print("The event loop's longest pause (under 50 ms):")
    for phase, pause in probe("pauses").items():
        print(f"  {phase}: {pause:.0f} ms")


def memory() -> None:
    print("Memory after so many rounds of open, analyse and close (flat):")
    for rounds, (megabytes, objects, volumes) in probe("memory").items():
        print(f"  {rounds}: {megabytes:.0f} MB, {objects} Qt objects, {volumes} volumes")


def random() -> None:
    answer = probe("random")
    print(f"Random user: {sum(answer['faults'].values())} exceptions (none) in {answer['done']}")
    for fault, count in answer["faults"].items():
        print(f"{count} times: {fault}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (launch, scroll, pauses, memory, random)}
    for name in sys.argv[1:] or parts:
        parts[name]()
