"""A batch of 200 small subjects: its time over the analyses' own, and whether memory grows."""

import json
import tempfile
import time
from pathlib import Path

import psutil

import mrviewer
from mrviewer.core.threads import thread_count

SUBJECTS = 200


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        mrviewer.save(head := mrviewer.simulate("head", voxel_size=3), folder)
        mrviewer.segment([head.maps["ir"], head.maps["t2"]])  # Compiles.
        rows = (f"s{number},ir.nii.gz,t2.nii.gz\n" for number in range(SUBJECTS))
        (folder / "cohort.csv").write_text("subject,ir,t2\n" + "".join(rows))
        (folder / "recipe.toml").write_text('[[step]]\ncommand = "segment"\nscans = ["{ir}", "{t2}"]')
        megabytes = []

        def note_memory(*_):
            me = psutil.Process()
            megabytes.append(sum(each.memory_info().rss for each in (me, *me.children())) / 1e6)

        start = time.perf_counter()
        task = mrviewer.Task(on_progress=note_memory)
        mrviewer.run_batch(folder / "cohort.csv", folder / "recipe.toml", folder / "out", task=task)
        elapsed = time.perf_counter() - start
        own = sum(json.loads(path.read_text())["seconds"] for path in folder.glob("out/*/*/.finished.json"))
    overhead = elapsed * thread_count() / own - 1
    print(f"{elapsed:.1f} s, for {own:.1f} core-seconds of analysis: {overhead:.1%} over (target 10%)")
    print(f"Memory, subjects 20-60: {max(megabytes[20:60]):.0f} MB; 160-200: {max(megabytes[160:]):.0f} MB")


if __name__ == "__main__":
    main()
