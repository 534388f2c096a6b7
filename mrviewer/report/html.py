"""Blocks as one web page that needs no other file and runs no script."""

import base64
from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from mrviewer.core.about import resource
from mrviewer.core.chart import Chart
from mrviewer.core.names import printable
from mrviewer.report.blocks import TONES, Block, cell_text, charts_together, numeric_columns


def _inline(content: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _chart(chart: Chart) -> str:
    from reportlab.graphics import renderSVG

    from mrviewer.report.charts import drawing
    from mrviewer.report.fonts import FONT, base_font

    # A browser finds its own fonts and directions.
    svg = renderSVG.drawToString(drawing(chart, lambda text: [(base_font(), printable(text))]))
    svg = svg[svg.index("<svg") :].replace(
        f"font-family: {FONT}", "font-family: DejaVu Sans, Verdana, sans-serif"
    )
    return _inline(svg.replace("fill: None", "fill: none").encode(), "svg+xml")


def write_html(title: str, footer: str, blocks: Iterable[Block], path: Path) -> None:
    templates = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {
        "kind": lambda block: type(block).__name__,
        "inline": _inline,
        "chart": _chart,
        "cell": cell_text,
        "numeric": numeric_columns,
    }
    page = templates.from_string(resource("report.html").read_text(encoding="utf-8"))
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(
            page.generate(title=title, footer=footer, tones=TONES, blocks=charts_together(blocks))
        )
