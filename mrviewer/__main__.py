"""The `mrviewer` program, with savings that only the owner of a process may make."""

import atexit
import gc
import os


def program() -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Heavy work has a pool of its own.
    gc.set_threshold(100_000)  # Imports would set off hundreds of collections that find nothing.
    atexit.register(gc.freeze)  # Nor is there any use in collecting on the way out.
    from mrviewer.cli import main

    return main()


if __name__ == "__main__":
    raise SystemExit(program())
