import pytest

import mrviewer


def test_bad_arguments_are_named():
    with pytest.raises(mrviewer.InputError, match="Voxel size"):
        mrviewer.simulate("head", voxel_size=0)
    with pytest.raises(TypeError, match="colour"):
        mrviewer.simulate("head", colour="red")
