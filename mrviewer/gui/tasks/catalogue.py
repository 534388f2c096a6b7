"""Where each analysis is found in the window."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple, cast

from mrviewer.analyses import COMMANDS

if TYPE_CHECKING:
    from mrviewer.gui.tasks.panel import TaskPanel


class Tab(NamedTuple):
    group: str  # The task on the toolbar.
    title: str
    command: str
    # By name, so that starting imports only the first. The default is made from the declaration alone.
    panel: str = "panel:TaskPanel"

    @property
    def panel_class(self) -> "type[TaskPanel]":
        return cast("type[TaskPanel]", resolve_name(f"{__package__}.{self.panel}"))


_PLACED = (
    Tab("Tissue", "Tissue", "segment", "tissue.segment:TissuePanel"),
    Tab("Tissue", "Priors", "compare-priors", "tissue.compare_priors:PriorsPanel"),
    Tab("Tissue", "Mask", "mask"),
    Tab("Tissue", "Align", "register", "tissue.register:AlignPanel"),
    Tab("Change", "Change", "subtract", "change.subtract:ChangePanel"),
    Tab("Change", "What could I miss?", "sensitivity", "change.sensitivity:SensitivityPanel"),
    Tab("Perfusion", "Perfusion", "perfusion", "perfusion.maps:PerfusionPanel"),
    Tab("Perfusion", "Perfusion change", "perfusion-change", "perfusion.change:PerfusionChangePanel"),
    Tab("Fusion", "Fusion", "fuse", "fusion.fuse:FusionPanel"),
    Tab("Fusion", "Decide", "decide", "fusion.decide:DecidePanel"),
    Tab("Levels", "Levels", "levels", "levels:LevelsPanel"),
    Tab("Atrophy", "Atrophy", "atrophy", "atrophy.profile:AtrophyPanel"),
    Tab("Atrophy", "Classify", "classify", "atrophy.classify:ClassifyPanel"),
    Tab("QA", "QA", "qa", "qa.panel:QaPanel"),
)


def all_tabs() -> list[Tab]:
    """An analysis that has not been given a place is under More."""
    placed = {tab.command for tab in _PLACED}
    rest = (command for command in COMMANDS if command not in placed)
    return [*_PLACED, *(Tab("More", command.replace("-", " ").capitalize(), command) for command in rest)]
