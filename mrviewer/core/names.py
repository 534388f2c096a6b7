"""Names that come from users and from files."""

from collections.abc import Iterable
from itertools import chain, count


def unique(name: str, taken: Iterable[str], numbered: str = "{} ({})") -> str:
    """`name` if it is free, or else the first `numbered` form of it that is, counting from 2."""
    used = set(taken)
    options = chain([name], (numbered.format(name, number) for number in count(2)))
    return next(option for option in options if option not in used)


def printable(text: str) -> str:
    """With a space for each control character, so that a header's text cannot drive a terminal."""
    return "".join(each if each.isprintable() else " " for each in text)
