import weakref

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mrviewer import Grid, Roi, Task, Volume
from mrviewer.algorithms.regions.masks import voxels_on
from mrviewer.core.roi import Ruler
from mrviewer.workspace import rois as module
from mrviewer.workspace.drawing import Drawing
from mrviewer.workspace.rois import RoiSet

GRID = Grid((20, 20, 20), np.diag([-1, 1, 1, 1]))


def state(rois):
    masks = [voxels_on(entry.roi, GRID, Task()).tobytes() for entry in rois.entries]
    return [(entry.title, entry.colour, entry.visible) for entry in rois.entries], masks, rois.rulers


def draw(rois, patch, **options):
    drawing = Drawing(rois, GRID, onto_shapes=True, **options)
    drawing.add(patch)
    drawing.show(drawing.stroked(Task()), is_last=True)


@given(st.integers(0, 10_000))
def test_every_edit_is_one_step_of_undo_and_redo(seed):
    random, rois = np.random.default_rng(seed), RoiSet()

    def ball():
        return Roi.sphere("ball", GRID.to_world(random.uniform(6, 12, 3)), random.uniform(2, 5))

    edits = [
        lambda: rois.add(ball()),
        lambda: rois.add_all([Volume(ball().mask(GRID) * 1.0, GRID), ball()]),
        lambda: draw(rois, ball()),
        lambda: draw(rois, ball(), erase=True),
        lambda: rois.rename(rois.selected, f"name {random.integers(3)}"),
        lambda: rois.recolour(rois.selected, f"#00000{random.integers(9)}"),
        lambda: rois.show([rois.selected], not rois.selected.visible),
        lambda: rois.remove(rois.selected),
        lambda: (rois.measure([Ruler((0, 0, 0), random.random(3))]), rois.commit()),
    ]
    states = [state(rois)]
    rois.committed.connect(lambda: states.append(state(rois)))
    for _ in range(15):
        before = len(states)
        edits[random.integers(len(edits) if rois.selected else 4)]()
        assert len(states) <= before + 1 and states[-1] == state(rois)
        assert len({entry.title for entry in rois.entries}) == len(rois.entries)
    rois.committed.disconnect()
    for go, expected in ((rois.undo, states[-2::-1]), (rois.redo, states[1:])):
        for each in expected:
            go()
            assert state(rois) == each


def test_undo_gives_back_a_mask_that_a_result_holds_and_keeps_no_other_unpacked():
    rois = RoiSet()
    entry = rois.add(Volume(np.indices(GRID.shape)[0] < 9, GRID))
    held = entry.roi
    draw(rois, Roi.sphere("b", (-15, 9, 9), 3))
    painted = weakref.ref(entry.roi)
    rois.undo()
    assert entry.roi is held and painted() is None
    rois.redo()
    painted = weakref.ref(entry.roi)
    rois.remove(entry)
    assert painted() is None and rois.history_bytes < 500


def test_the_oldest_steps_go_when_the_history_is_full(monkeypatch):
    monkeypatch.setattr(module, "_HISTORY_BYTES", 5000)
    rois, random = RoiSet(), np.random.default_rng(0)
    entry = rois.add(Roi.sphere("a", (0, 0, 0), 1))
    masks = [random.random(GRID.shape) < 0.5 for _ in range(20)]
    for mask in masks:
        rois.edit(entry, Volume(mask, GRID))
        rois.commit()
    rois.undo()
    assert rois.history_bytes <= 5000 and (entry.roi.data == masks[-2]).all()


def test_drawing_can_spare_the_other_rois():
    rois, first, second = RoiSet(), Roi.sphere("a", (-8, 9, 9), 4), Roi.sphere("b", (-11, 9, 9), 4)
    rois.add(first)
    rois.select(None)
    rois.brush.spare_others = True
    draw(rois, second)
    expected = second.mask(GRID) & ~first.mask(GRID)
    np.testing.assert_array_equal(voxels_on(rois.selected.roi, GRID, Task()), expected)
