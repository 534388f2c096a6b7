"""QA's automatic ROIs as ROIs of the workspace, which can be dragged."""

from mrviewer.algorithms.regions.masks import Region
from mrviewer.analyses.base import Analysis, Parameter
from mrviewer.core.roi import Roi
from mrviewer.core.volume import Volume
from mrviewer.gui.tasks.form import Form
from mrviewer.workspace.colours import CATEGORIES
from mrviewer.workspace.layers import Outcome
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.rois import RoiEntry

_FIELDS = ("air_rois", "signal_roi")  # The last is drawn on top, and selected.


def _colour(roi: Roi, labels: Volume) -> str:
    """That of its label in the legend. Air that did not count takes the last one, grey."""
    index = labels.grid.index_at(roi.centre)
    return CATEGORIES[0 if roi.outline == "ellipse" else int(labels.data[index] if index else 0) - 1]


class QaRois:
    def __init__(self, workspace: Workspace, form: Form, parameters: tuple[Parameter, ...]) -> None:
        self._workspace, self._form = workspace, form
        self._fields = [next(each for each in parameters if each.name == name) for name in _FIELDS]
        self._as_placed: dict[str, list[Region]] = {}

    def _held(self, field: Parameter) -> list[RoiEntry]:
        return field.listed(self._form.values[field.name])

    def as_asked(self, request: Analysis) -> Analysis:
        """ROIs that nobody has touched stay automatic, so that a recipe places them anew in each scan."""
        untouched = {
            field.name: field.default
            for field in self._fields
            if field.listed(getattr(request, field.name)) == self._as_placed.get(field.name)
        }
        return request.model_copy(update=untouched)

    def drop(self) -> None:
        held = [entry for field in self._fields for entry in self._held(field)]
        self._form.fill({field.name: field.default for field in self._fields})
        if held:
            self._workspace.rois.remove(*held)

    def place(self, outcome: Outcome) -> None:
        """Show those that the result placed by itself. Any that are there already are taken up."""
        rois, placed, values = self._workspace.rois, outcome.result.details, {}
        before, held = list(rois.entries), []
        for field in self._fields:
            if not getattr(outcome.analysis, field.name):
                held += self._held(field)
                entries = [
                    next((entry for entry in before if entry.roi == roi), None)
                    or rois.begin(roi, _colour(roi, outcome.result.maps["rois"]))
                    for roi in field.listed(getattr(placed, field.name))
                ]
                held = [entry for entry in held if entry not in entries]
                self._as_placed[field.name] = [entry.roi for entry in entries]
                rois.saved.update(self._as_placed[field.name])  # Until one is moved, it is nobody's work.
                values[field.name] = entries if field.many else entries[0]
        self._form.fill(values)
        if held:
            rois.remove(*held)
        rois.finish(*(entry for entry in rois.entries if entry not in before))
        if "signal_roi" in values:
            self._workspace.move_cursor(placed.signal_roi.centre)
