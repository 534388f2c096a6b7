import numpy as np
from PyQt6.QtCore import QPointF
from PyQt6.QtTest import QTest

from tests.gui.user import LEFT
from tests.patches import patch_image, patch_labels
from tests.scans import write


def test_clicking_a_k_shows_its_segmentation_whose_classes_become_rois(user, tmp_path):
    rng = np.random.default_rng(0)
    user.drop(
        write(tmp_path / "slice.nii", patch_image(patch_labels("cells", 3, 128, rng), 5, rng)[..., None])
    )
    panel = user.run("Levels")
    assert panel.outcome.layers["labels"].volume.data.max() == 3
    assert [row[0] for row in panel.factors.table.rows] == list("1245678")

    plot = panel.criteria.plot
    QTest.mouseClick(plot.viewport(), LEFT, pos=plot.getViewBox().mapViewToScene(QPointF(1, -1)).toPoint())
    user.wait()
    labels = panel.outcome.layers["labels"].volume.data
    assert labels.max() == 2 and user.window.plots.figures.chart.title == "The mixture of 2"
    assert panel.factors.table.rows[1][::2] == ("3", "very strong, for 3")

    user.click(panel.roi_button)
    user.wait()
    sizes = [np.count_nonzero(entry.roi.data) for entry in user.workspace.rois.entries]
    assert sizes == np.bincount(labels.ravel())[1:].tolist()
