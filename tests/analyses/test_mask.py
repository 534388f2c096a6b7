import numpy as np
import pytest

from mrviewer.analyses.mask import BrainMask
from tests.heads import cropped, dice, head, restored, scan


def test_the_mask_lies_on_the_stored_grid_and_is_measured():
    volume = restored(scan("t2"))
    brain, cavity = (BrainMask(scan=volume, intracranial=flag).run() for flag in (False, True))
    mask = cavity.maps["mask"]
    assert mask.grid is volume.grid
    assert (mask.kind, mask.data.dtype) == ("labels", np.uint8)
    assert dice(mask.data > 0, restored(head().mask).data > 0) > 0.975
    assert cavity.measures["brain_ml"].value == pytest.approx(int(mask.data.sum()) * 0.008)
    assert brain.measures["brain_ml"].value < cavity.measures["brain_ml"].value


def test_a_foreground_is_not_called_a_brain():
    result = BrainMask(scan=cropped(scan("t1"), np.s_[30:60, 40:70, 70:71])).run()
    assert result.measures["brain_ml"].label == "Foreground volume"
    assert "no brain was recognised" in result.warnings[0]
