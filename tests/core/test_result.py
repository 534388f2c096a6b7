import math

import pytest

from mrviewer.core.result import Measure


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (1304.2, "ml", "1,304 ml"),
        (468.51, "ml", "468.5 ml"),
        (0.21294, "ml", "0.213 ml"),
        (-0.03436, "ml", "-0.034 ml"),
        (-1e-15, "mm", "0 mm"),
        (1.234e-6, "", "1.2e-06"),
        (math.nan, "%", "– %"),
    ],
)
def test_a_small_measure_has_fewer_figures(value, unit, text):
    assert Measure("", value, unit).text == text
