"""What this machine's second core can give at best, to arithmetic and to a plain copy of memory."""

import hashlib
import timeit
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def gain(work, items):
    with ThreadPoolExecutor(2) as pool:
        one, two = (
            min(timeit.repeat(lambda each=each: list(each(work, items)), number=1, repeat=9))
            for each in (map, pool.map)
        )
    return one / two


if __name__ == "__main__":
    arrays = [np.ones((2, 20_000_000), np.float32) for _ in range(2)]
    hashing, copying = gain(hashlib.sha256, arrays), gain(lambda pair: np.copyto(*pair), arrays)
    print(f"Here two cores give {hashing:.2f} times one in hashing, and {copying:.2f} in copying memory")
