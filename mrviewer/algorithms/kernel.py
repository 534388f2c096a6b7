"""The one way to compile a loop."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# These let sums vectorise. The rest of fastmath would remove tests for NaN and infinity.
# Even so `np.isfinite` of a sum can be optimised away in a kernel, so write `abs(x) < np.inf`.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache on disk. Thread it with `Task.map`.

    numba's cache misses edits in other files, so a kernel calls only kernels of its own module.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable.
        return cast(Function, numba.njit(**_OPTIONS)(function))


@kernel
def wake() -> None:
    """The first call of any kernel sets numba up, which takes a moment even if all are cached."""


def cache_folder() -> Path | None:
    path = cast(Any, wake).stats.cache_path
    return Path(path) if path else None
