from datetime import datetime

import numpy as np
import pytest

from mrviewer import Grid, Volume
from mrviewer.core.volume import Acquisition
from mrviewer.workspace.display import default_display
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.visits import proposed_visits


def proposed(names, years=None):
    workspace = Workspace()
    for at, name in enumerate(names):
        when = Acquisition(time=datetime(years[at], 1, 1) if years else None)
        scan = Volume(np.full((2, 2, 2), 0.5), Grid((2, 2, 2), np.eye(4)), name, acquisition=when)
        workspace.add(scan, default_display(scan))
    return [[layer.name for layer in visit] for visit in proposed_visits(workspace.layers)]


@pytest.mark.parametrize(
    ("names", "before", "after"),
    [
        (
            "visit2_T1 visit10_T1 visit10_FLAIR visit2_FLAIR",
            "visit2_FLAIR visit2_T1",
            "visit10_FLAIR visit10_T1",
        ),
        ("flair_after t2 flair_before", "flair_before", "flair_after"),
        ("T1POST T1", "T1", "T1POST"),
        ("v2_T1 v2_T1_gd v1_T1 v1_T1_gd", "v1_T1_gd", "v2_T1_gd"),
        ("t1post_after t1_after t1_before t1post_before", "t1_before", "t1_after"),
        ("new old", "old", "new"),
        ("zebra apple", "zebra", "apple"),
        ("flair_03-2024 flair_11-2023", "flair_03-2024", "flair_11-2023"),
    ],
)
def test_like_is_paired_with_like_in_the_order_that_names_give(names, before, after):
    assert proposed(names.split()) == [before.split(), after.split()]


def test_dates_outrank_names():
    assert proposed(["flair_1", "flair_2", "flair_3"], [2024, 2020, 2022]) == [["flair_3"], ["flair_1"]]
