import numpy as np
from threadpoolctl import ThreadpoolController

from mrviewer.core.threads import serial_blas


def test_blas_gets_its_threads_back_only_when_the_last_of_overlapping_callers_leaves():
    np.linalg.inv(np.eye(2))
    blas = ThreadpoolController().select(user_api="blas")

    def threads():
        return min(library["num_threads"] for library in blas.info())

    with blas.limit(limits=3):
        first, second = serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == 1
        second.__exit__(None, None, None)
        assert threads() == 3
