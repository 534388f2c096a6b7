"""One module for each analysis. Being here gives it a command, a Python function and a form."""

from mrviewer.analyses.base import Analysis
from mrviewer.core.plugins import member, member_names

COMMANDS = member_names(__name__)


def declaration(command: str) -> type[Analysis]:
    classes = (item for item in vars(member(__name__, command)).values() if isinstance(item, type))
    return next(item for item in classes if getattr(item, "command", None) == command)
