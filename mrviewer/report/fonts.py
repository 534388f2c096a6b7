"""Setting any script in a PDF, which has no fonts but those it is given and no right-to-left of its own."""

import re
import struct
import unicodedata
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path

from reportlab import rl_config
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont, TTFontFace

from mrviewer.core.about import resource
from mrviewer.core.names import printable
from mrviewer.report.pictures import FONT_FILE

FONT = "DejaVuSans"
# PDF readers bring these themselves. Each goes with the encoding whose characters it has.
_READERS_FONTS = {"gb2312": "STSong-Light", "shift_jis": "HeiseiKakuGo-W5", "euc_kr": "HYGothic-Medium"}
_RIGHT_TO_LEFT = "\u0590-\u065f\u066a-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT_RUN = re.compile(f"[{_RIGHT_TO_LEFT}]+(?:[ _,.-]+[{_RIGHT_TO_LEFT}]+)*")


@cache
def _files() -> list[Path]:
    """The installed fonts, with regular sans-serifs first."""
    folders = [Path(folder).expanduser() for folder in (*rl_config.TTFSearchPath, "/usr/share/fonts")]
    files = {file for folder in folders if folder.is_absolute() for file in folder.rglob("*.[tT][tT][fFcC]")}
    styled = re.compile("bold|italic|oblique|light|thin|black|mono|condensed", re.IGNORECASE)
    return sorted(files, key=lambda file: (bool(styled.search(file.name)), "Sans" not in file.name, file))


@cache
def _characters(file: Path) -> frozenset[int]:
    with suppress(TTFError, OSError, ValueError, LookupError, struct.error):
        return frozenset(code for code, glyph in TTFontFace(file).charToGlyph.items() if glyph)
    return frozenset()


@cache
def _embedded(name: str, file: Path) -> str:
    pdfmetrics.registerFont(TTFont(name, file, asciiReadable=False))
    return name


@cache
def _font_for(character: str) -> str:
    if ord(character) not in _characters(resource(FONT_FILE)):
        for number, file in enumerate(_files()):
            if ord(character) in _characters(file):
                return _embedded(f"Installed{number}", file)
        for encoding, name in _READERS_FONTS.items():
            if character.encode(encoding, "ignore"):
                pdfmetrics.registerFont(UnicodeCIDFont(name))
                return name
    return base_font()


def base_font() -> str:
    return _embedded(FONT, resource(FONT_FILE))


@cache
def _arabic_forms() -> dict[tuple[str, str], str]:
    """Each letter's shape by its place in a word, from Unicode's own table."""
    parts = ((chr(code), unicodedata.decomposition(chr(code)).split()) for code in range(0xFB50, 0xFEFD))
    return {(chr(int(of[1], 16)), of[0].strip("<>")): form for form, of in parts if len(of) == 2}


def _as_seen(run: re.Match[str]) -> str:
    forms, letters = _arabic_forms(), [each for each in run[0] if not unicodedata.combining(each)]
    shaped = []
    for before, letter, after in zip([" ", *letters], letters, [*letters[1:], " "], strict=False):
        joins_before = (before, "initial") in forms and (letter, "final") in forms
        joins_after = (letter, "initial") in forms and (after, "final") in forms
        place = ("isolated", "initial", "final", "medial")[2 * joins_before + joins_after]
        shaped.append(forms.get((letter, place), letter))
    return "".join(reversed(shaped))


def runs(text: str) -> list[tuple[str, str]]:
    """The text from left to right, in pieces that each have one font."""
    seen = _RIGHT_TO_LEFT_RUN.sub(_as_seen, unicodedata.normalize("NFC", printable(text)))
    return [(font, "".join(part)) for font, part in groupby(seen, key=_font_for)]
