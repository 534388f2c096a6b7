"""The one way to compile a loop."""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted

from mrviewer.core.threads import has_compiled

Function = TypeVar("Function", bound=Callable[..., Any])

# These let sums vectorise. The rest of fastmath would remove tests for NaN and infinity.
# Even so `np.isfinite` of a sum can be optimised away in a kernel, so write `abs(x) < np.inf`.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


class _Compiling(event.Listener):
    def on_start(self, _: event.Event) -> None:
        has_compiled.set()

    on_end = on_start


event.register("numba:compile", _Compiling())


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache on disk. Thread it with `Task.map`.

    It may call another module's kernels if they are imported by name. Its constants must be its own module's.
    """
    function.__qualname__ += _borrowed_edition(function)
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def _borrowed_edition(function: Callable[..., Any]) -> str:
    """numba misses edits in other files, so their checksum goes in the name by which it caches this one."""
    borrowed = [
        each.__qualname__.encode() + Path(inspect.getfile(each.py_func)).read_bytes()
        for each in function.__globals__.values()
        if is_jitted(each) and each.__module__ != function.__module__
    ]
    return f"_{zlib.crc32(b''.join(borrowed)):08x}" if borrowed else ""


@kernel
def wake() -> None:
    """The first call of any kernel sets numba up, which takes a moment even if all are cached."""


def cache_folder() -> Path | None:
    path = cast(Any, wake).stats.cache_path
    return Path(path) if path else None
