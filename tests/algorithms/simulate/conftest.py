import pytest

from mrviewer.algorithms.simulate import Head, make_head


@pytest.fixture(scope="package")
def head() -> Head:
    return make_head(seed=0, voxel_size=2)
