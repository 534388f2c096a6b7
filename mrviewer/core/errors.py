"""The two ways in which work ends early on purpose."""


class InputError(Exception):
    """The input cannot be used. The message names it, gives the cause, and is shown as it is."""


class Cancelled(Exception):
    """The user stopped the task."""
