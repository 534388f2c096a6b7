import time


def timed(work, *arguments, **options):
    """Its answer, and the seconds that it took."""
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start
