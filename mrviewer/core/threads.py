"""The one pool of threads on which all heavy work runs."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_NAME = "mrviewer-pool"
has_compiled = (
    threading.Event()
)  # Set whenever a kernel is not in the cache. Whoever tells the user clears it.


def thread_count() -> int:
    """`MRVIEWER_THREADS`, or the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(os.environ.get("MRVIEWER_THREADS", cores)))


@cache
def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), thread_name_prefix=_NAME)


def in_pool() -> bool:
    return threading.current_thread().name.startswith(_NAME)


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool without its threads, and would wait on it for ever.
    os.register_at_fork(after_in_child=pool.cache_clear)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_lock = threading.Lock()
_callers = 0
_limit = ExitStack()


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS's own threads spin after each call, on the pool's cores. The last caller to leave frees them."""
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(_blas().limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()
