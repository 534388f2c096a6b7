"""One module for each analysis's panel, named as its command is."""

from mrviewer.core.plugins import member, member_names
from mrviewer.gui.tasks.panel import TaskPanel


def panel_classes() -> list[type[TaskPanel]]:
    found = (
        item
        for name in member_names(__name__)
        for item in vars(member(__name__, name)).values()
        if isinstance(item, type) and issubclass(item, TaskPanel) and getattr(item, "command", "") == name
    )
    return sorted(found, key=lambda panel: panel.order)
