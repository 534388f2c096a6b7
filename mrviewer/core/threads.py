"""The one pool of threads on which all heavy work runs."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

from mrviewer.core.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

# Set whenever a kernel is not in the cache. Whoever tells the user clears it.
has_compiled = threading.Event()
in_shared_work = ContextVar("in_shared_work", default=False)


def thread_count() -> int:
    """`MRVIEWER_THREADS`, or the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("MRVIEWER_THREADS") or str(cores)
    if not wanted.strip().isdecimal():
        raise InputError(f"MRVIEWER_THREADS is {wanted!r}, which is not a number of threads.")
    return max(1, int(wanted))


@cache
def _pool() -> tuple[ThreadPoolExecutor, int]:
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="mrviewer-pool"), thread_count()


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool without its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share(
    function: Callable[[Item], Value], items: Iterable[Item], tell: Callable[[float], None]
) -> list[Value]:
    """`function` of each item, in order. Of several errors, the earliest item's is raised.

    The caller works too, and is told the share done after each of its own items. It never waits for a thread
    to come free, so calls may nest.
    """
    waiting = deque(enumerate(partial(function, item) for item in items))
    count = len(waiting)
    values: dict[int, Value] = {}
    errors: dict[int, Exception] = {}

    def work(is_caller: bool) -> None:
        while not errors:
            try:
                at, call = waiting.popleft()
            except IndexError:
                return
            outside = in_shared_work.set(True)
            try:
                values[at] = call()
            except Exception as error:
                errors[at] = error
            finally:
                in_shared_work.reset(outside)
            if is_caller and not errors:
                tell(len(values) / count)

    pool, threads = _pool()
    others = [pool.submit(work, False) for _ in range(min(threads, count) - 1)]
    try:
        work(True)
    finally:
        waiting.clear()
        for other in others:
            if not other.cancel():
                other.result()
    if errors:
        raise errors[min(errors)]
    return [values.pop(at) for at in range(count)]  # A cancelled future stays queued, and must hold nothing.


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
