"""Which parts of a file's name are known to identify nobody. Converters name files after patients."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby

from mrviewer.core.about import resource

_WORD = re.compile(r"[^ -/:-@\[-`{-~]+")  # All but ASCII's punctuation, so that accents stay with letters.
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_MOST_DIGITS = 3  # More could be a date or a hospital number.
_BIDS_SUBJECT = re.compile(r"(?<=sub-)\d{4}(?![\d-])")


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset(re.sub("#.*", "", resource("harmless_words.txt").read_text("utf-8")).split())


def _is_listed(letters: str) -> bool:
    return len(letters) == 1 or not _vocabulary().isdisjoint((letters.lower(), f"?{letters.lower()}"))


def _is_plain(word: str) -> bool:
    """Made of listed words, single letters and short numbers, as are T1w, visit2 and AxFlair."""
    numbers = re.findall(r"\d+", word)
    if not word.isascii() or not word.isalnum() or len("".join(numbers)) > _MOST_DIGITS + (len(numbers) > 1):
        return False
    return all(
        _is_listed(letters) or all(map(_is_listed, _PIECE.findall(letters)))
        for letters in re.findall(r"\D+", word)
    )


def _stands_alone(word: str) -> bool:
    """Whether it is harmless whatever is beside it, as an initial or part of a date is not."""
    needs_company = len(word) == 1 or word.isdigit() or f"?{word.lower()}" in _vocabulary()
    return _is_plain(word) and not needs_company


def doubtful_spans(name: str) -> Iterator[tuple[int, int]]:
    """Where each run of words that could identify someone starts and ends."""
    words = _WORD.finditer(_BIDS_SUBJECT.sub("s000", name))
    for is_safe, group in groupby(words, lambda word: _stands_alone(word[0])):
        run = list(group)
        digits = sum(len(word[0]) for word in run if word[0].isdigit())
        if not is_safe and (digits > _MOST_DIGITS or not all(_is_plain(word[0]) for word in run)):
            yield run[0].start(), run[-1].end()


def harmless_part(name: str) -> str:
    """`Smith_John_lesion` gives `lesion`. It may be empty."""
    for start, end in reversed(list(doubtful_spans(name))):
        name = (name[:start] + name[end:].lstrip(" _-")).strip(" _-")
    return name
