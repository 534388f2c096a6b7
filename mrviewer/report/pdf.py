"""Blocks as A4 pages."""

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
from reportlab import platypus, rl_config
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_CENTER, TA_LEFT, TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.pdfmetrics import stringWidth

from mrviewer.core.names import printable
from mrviewer.core.table import Table
from mrviewer.core.task import Task
from mrviewer.report.blocks import (
    TONES,
    Block,
    Figure,
    Heading,
    Legend,
    Picture,
    Text,
    cell_text,
    charts_together,
    numeric_columns,
)
from mrviewer.report.charts import drawing
from mrviewer.report.fonts import base_font, runs

_MARGIN = 40
_WIDTH = A4[0] - 2 * _MARGIN - 12  # The frame has padding of its own.
_BODY, _SMALL, _PADDING = 8.5, 7.5, 4
_WIDEST_COLUMN = 320
_LONGEST_CELL = 600  # A row must fit on a page.
_ACCENT, _RULE = "#2f6fae", HexColor("#dfe3e8")

# Encoding pictures as ASCII takes most of the time, and makes them larger.
rl_config.useA85 = 0


def _markup(text: str) -> str:
    return "".join(f'<font name="{font}">{escape(part)}</font>' for font, part in runs(text))


def _paragraph(
    markup: str, size: float = _BODY, colour: str = TONES["plain"], **style: Any
) -> platypus.Paragraph:
    font = {"fontName": base_font(), "fontSize": size, "leading": 1.3 * size, "textColor": HexColor(colour)}
    return platypus.Paragraph(markup, ParagraphStyle("", **font, **style))


def _grid(cells: Sequence[Any], columns: int) -> platypus.Table:
    padded = [*cells, *[""] * (-len(cells) % columns)]
    rows = [padded[start : start + columns] for start in range(0, len(padded), columns)]
    style = [(f"{side}PADDING", (0, 0), (-1, -1), 1) for side in ("LEFT", "RIGHT")]
    return platypus.Table(
        rows, [_WIDTH / columns] * columns, style=[*style, ("VALIGN", (0, 0), (-1, -1), "TOP")]
    )


def _legend(legend: Legend) -> platypus.Paragraph:
    keys = (f'<font color="{colour}">■</font>&nbsp;{_markup(name)}' for name, colour in legend)
    return _paragraph("&nbsp; ".join(keys), _SMALL - 0.5, alignment=TA_CENTER)


def _picture(picture: Picture, width: float) -> list[platypus.Flowable]:
    across, down = ImageReader(io.BytesIO(picture.png)).getSize()
    return [
        platypus.Image(io.BytesIO(picture.png), width, width * down / across),
        _paragraph(_markup(picture.caption[:_LONGEST_CELL]), _SMALL, alignment=TA_CENTER, spaceBefore=2),
        _legend(picture.legend),
    ]


def _tables(table: Table) -> Iterator[platypus.Flowable]:
    """Columns that do not fit go on below, after the first column again."""
    texts = [[cell_text(cell)[:_LONGEST_CELL] for cell in row] for row in (table.columns, *table.rows)]

    def width(text: str) -> float:
        return sum(stringWidth(part, font, _SMALL) for font, part in runs(text)) + 2 * _PADDING + 1

    header, *body = texts
    headings = [max(*map(width, [*name.split(), ""]), min(width(name), 60)) for name in header]
    wanted = np.minimum(np.max([headings, *(list(map(width, row)) for row in body)], axis=0), _WIDEST_COLUMN)
    least = np.minimum(wanted, 110)
    groups = [[0]]
    for at in range(1, len(header)):
        if least[[*groups[-1], at]].sum() > _WIDTH:
            groups.append([0])
        groups[-1].append(at)
    sides = [TA_RIGHT if is_numeric else TA_LEFT for is_numeric in numeric_columns(table)]
    style = [
        ("BACKGROUND", (0, 0), (-1, 0), HexColor("#eef1f5")),
        ("LINEBELOW", (0, 0), (-1, -1), 0.4, _RULE),
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        *((f"{side}PADDING", (0, 0), (-1, -1), _PADDING) for side in ("LEFT", "RIGHT")),
        *((f"{side}PADDING", (0, 0), (-1, -1), 1.5) for side in ("TOP", "BOTTOM")),
    ]
    for group in groups:
        spare = wanted[group] - least[group]
        widths = least[group] + spare * min(1, (_WIDTH - least[group].sum()) / max(spare.sum(), 1))
        rows = [[_paragraph(_markup(row[at]), _SMALL, alignment=sides[at]) for at in group] for row in texts]
        yield platypus.Table(rows, widths.tolist(), style=style, repeatRows=1, hAlign="LEFT", spaceAfter=7)


def _flowables(block: Block | list[Any]) -> Iterator[platypus.Flowable]:
    match block:
        case Heading(text, level):
            size, room = (13, 260) if level == 1 else (10, 70)
            yield platypus.CondPageBreak(room)
            yield _paragraph(_markup(text), size, _ACCENT, spaceBefore=size, spaceAfter=4)
        case Text(text, tone) if tone in ("warning", "error"):
            shaded = {"backColor": HexColor("#fff8e8"), "borderPadding": 2}
            yield _paragraph(_markup(text), colour=TONES[tone], spaceBefore=3, spaceAfter=7, **shaded)
        case Text(text, tone):
            yield _paragraph(_markup(text), colour=TONES[tone], spaceAfter=4)
        case Figure(pictures, title, columns, legend) if pictures:
            yield platypus.CondPageBreak(1.12 * _WIDTH / max(columns, 2) + 48)
            yield _paragraph(_markup(title), spaceBefore=6)
            yield _grid([_picture(each, _WIDTH / columns - 2) for each in pictures], columns)
            yield _legend(legend)
        case Table() if block.columns:
            yield from _tables(block)
        case list():
            yield _grid(list(map(drawing, block)), 2)


def _page_foot(footer: str, task: Task, canvas: Any, document: Any) -> None:
    task.check()
    canvas.setFont(base_font(), 7)
    canvas.setFillColor(HexColor(TONES["muted"]))
    canvas.drawString(_MARGIN + 6, 24, footer)
    canvas.drawRightString(A4[0] - _MARGIN - 6, 24, f"Page {document.page}")


def write_pdf(
    title: str, footer: str, blocks: Iterable[Block], path: Path, task: Task, *, one_page: bool
) -> None:
    story = [_paragraph(_markup(title), 18, spaceAfter=4)]
    story += [each for block in charts_together(blocks) for each in _flowables(block)]
    if one_page:
        unbroken = [each for each in story if not isinstance(each, platypus.CondPageBreak)]
        story = [platypus.KeepInFrame(0, 0, unbroken, mode="shrink")]
    margins = {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
    about = {"title": printable(title), "author": "", "subject": "", "creator": "mrviewer"}
    document = platypus.SimpleDocTemplate(str(path), pagesize=A4, invariant=True, **about, **margins)
    foot = partial(_page_foot, footer, task)
    document.build(story, onFirstPage=foot, onLaterPages=foot)
