"""Where subjects run: in this machine's processes, or on a Dask cluster. Reports come as they finish."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from mrviewer.batch.subject import Job, Report, run_subject
from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.core.threads import thread_count

_BYTES_FOR_A_SUBJECT = 2e9
_POLL_SECONDS = 0.2
_CONNECT_SECONDS = 20
_DIED = Report({}, "The process that ran it died, perhaps for lack of memory.")


def on_this_machine(jobs: Sequence[Job], task: Task) -> Iterator[tuple[Job, Report]]:
    """Each process has an executor to itself, so that one that dies takes no other subject with it."""
    import psutil
    from loky import BrokenProcessPool, ProcessPoolExecutor

    room = int(psutil.virtual_memory().available / _BYTES_FOR_A_SUBJECT)
    count = max(1, min(thread_count(), len(jobs), room))
    limits = {"MRVIEWER_THREADS": str(thread_count() // count), "OPENBLAS_NUM_THREADS": "1"}

    def executor() -> Any:
        return ProcessPoolExecutor(1, timeout=60, env=limits)

    waiting, idle = list(reversed(jobs)), [executor() for _ in range(count)]
    running: dict[Future[Report], tuple[Job, Any]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                job, process = waiting.pop(), idle.pop()
                try:
                    running[process.submit(run_subject, job)] = job, process
                except BrokenProcessPool:  # It died between two subjects.
                    waiting.append(job)
                    idle.append(executor())
            task.check()
            for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                job, process = running.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                idle.append(executor() if died else process)
                yield job, _DIED if died else future.result()
    finally:
        for process in (*idle, *(process for _, process in running.values())):
            process.shutdown(kill_workers=True)


def on_cluster(jobs: Sequence[Job], address: str, task: Task) -> Iterator[tuple[Job, Report]]:
    """The scheduler gives a lost worker's subjects to another."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(f"{address}: a scheduler needs Dask. Run: pip install 'mrviewer[cluster]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers here ({error}).") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"{address}: the scheduler has no workers. Run 'dask worker'.") from None
        running = {client.submit(run_subject, job, pure=False): job for job in jobs}
        while running:
            task.check()
            time.sleep(_POLL_SECONDS)
            for future in [each for each in running if each.done()]:
                try:
                    report = future.result()
                except KilledWorker:
                    report = _DIED
                except Exception as error:
                    report = Report({}, f"The cluster could not run it ({type(error).__name__}: {error}).")
                yield running.pop(future), report
