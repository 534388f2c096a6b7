"""One slice as a picture: layers over each other, with letters and a colour bar. Always radiological."""

import io
from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mrviewer.algorithms.geometry.planes import Cut, Plane
from mrviewer.core.about import resource
from mrviewer.core.arrays import Array
from mrviewer.core.result import number_text
from mrviewer.core.volume import Volume
from mrviewer.report.blocks import Figure, Legend, Picture
from mrviewer.workspace.colours import colour_table
from mrviewer.workspace.display import COLOURS, Display

Shown = tuple[Volume, Display]

FONT_FILE = "DejaVuSans.ttf"
FULL_SIZE = 400
_MARK = "#ffd23f"
_MOST_NAMED_LABELS = 16


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(resource(FONT_FILE), size)


def as_png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    colours = np.asarray(image)[..., :3]
    is_grey = (colours == colours[..., :1]).all()
    image.convert("L" if is_grey else "RGB").save(file, "PNG", compress_level=3)
    return file.getvalue()


def picture(
    layers: Sequence[Shown],
    plane: Plane,
    box: Array,
    caption: str,
    *,
    size: int = FULL_SIZE,
    marked: Array | None = None,
) -> Picture:
    """`box` is the square of the plane to show, and `marked` a smaller one to frame. Layers go bottom up.

    The key is to the topmost layer that is not an outline.
    """
    lettering = max(round(size / 19), 10)
    image = Image.new("RGBA", (size, size + round(2.1 * lettering)), "black")
    for volume, look in layers:
        if (sheet := _sheet(volume, look, plane, box, size)) is not None:
            image.alpha_composite(sheet)
    draw, font = ImageDraw.Draw(image), _font(lettering)
    if marked is not None:
        (left, bottom), (right, top) = (marked - box[0]) / (box[1] - box[0]) * size
        draw.rectangle((left, size - top, right, min(size - bottom, size)), outline=_MARK, width=2)
    near, middle, far = 0.7 * lettering, size / 2, size - 0.7 * lettering
    places = ((near, middle), (far, middle), (middle, far), (middle, near))
    for letter, place in zip(plane.letters, places, strict=True):
        draw.text(place, letter, "white", font, "mm", stroke_width=2, stroke_fill="black")
    volume, look = next((layer for layer in reversed(layers) if not layer[1].outline), layers[-1])
    if look.kind == "labels":
        return Picture(as_png(image), caption, _legend(volume, look, plane))
    if look.is_overlay:
        _draw_bar(image, look, volume.unit, lettering)
    return Picture(as_png(image), caption)


def _sheet(volume: Volume, look: Display, plane: Plane, box: Array, size: int) -> Image.Image | None:
    cut = Cut.through(volume.frame(0), volume.grid, plane, nearest=look.is_overlay)
    if cut is None:
        return None
    step = (box[1, 0] - box[0, 0]) / size
    to_plane = [[step, 0, box[0, 0]], [0, -step, box[1, 1]], [0, 0, 1]]
    to_cut = np.linalg.solve(np.vstack([cut.placement, (0, 0, 1)]), to_plane)[:2].ravel().tolist()
    values = cut.values.astype(np.float32)

    def enlarged(pixels: Array, how: Image.Resampling) -> Image.Image:
        return Image.fromarray(pixels).transform((size, size), Image.Transform.AFFINE, to_cut, how)

    table = colour_table(look).copy()
    table[:, 3] = table[:, 3] * look.opacity
    if not look.is_overlay:
        return enlarged(table[look.colour_indices(values)], Image.Resampling.BICUBIC)
    coarse = look.regions(values) if look.outline else look.colour_indices(values)
    indices = np.asarray(enlarged(coarse, Image.Resampling.NEAREST))
    if look.outline:
        # Just outside, so that a small region is not hidden by its own outline.
        around = np.pad(indices, 2)
        shifted = (around[y : y + size, x : x + size] for y in (0, 2, 4) for x in (0, 2, 4))
        indices = np.where(indices == 0, np.max(list(shifted), axis=0), 0)
        table[1:] = Image.new("RGBA", (1, 1), _MARK).getpixel((0, 0))
    return Image.fromarray(table[indices])


def _draw_bar(image: Image.Image, look: Display, unit: str, lettering: int) -> None:
    left, width, top = lettering // 2, image.width - lettering, image.width + lettering // 4
    spread = np.geomspace if look.kind == "p" and min(look.levels) > 0 else np.linspace
    colours = colour_table(look)[look.colour_indices(spread(*look.levels, COLOURS))]
    colours[colours[:, 3] == 0] = (60, 60, 60, 255)
    image.paste(Image.fromarray(colours[None]).resize((width, lettering // 2)), (left, top))
    draw, font, base = ImageDraw.Draw(image), _font(round(0.9 * lettering)), image.height - lettering // 3
    low, high = (number_text(float(f"{level:.3g}")) for level in look.levels)
    for text, x, anchor in ((low, left, "ls"), (unit, left + width / 2, "ms"), (high, left + width, "rs")):
        draw.text((x, base), text, "white", font, anchor)


def _legend(volume: Volume, look: Display, plane: Plane) -> Legend:
    """Of the labels in this slice."""
    cut = Cut.through(volume.frame(0), volume.grid, plane, nearest=True) if volume.labels else None
    present = set(np.unique(cut.values).tolist()) if cut and not look.outline else set()
    names = {value: name for value, name in volume.labels.items() if value and value in present}
    colours = colour_table(look)[look.colour_indices(np.array(list(names), dtype=float))]
    legend = tuple(
        (name, f"#{bytes(rgba[:3]).hex()}") for name, rgba in zip(names.values(), colours, strict=True)
    )
    return legend if len(legend) <= _MOST_NAMED_LABELS else ()


def strip(figure: Figure) -> Image.Image:
    """Its pictures side by side with their words drawn in, for where there is no text around them."""
    images = [Image.open(io.BytesIO(each.png)) for each in figure.pictures]
    width, height = images[0].size
    font, line = _font(max(width // 22, 10)), max(width // 15, 13)
    top, keys = line * (2 if figure.title else 1), -(-len(figure.legend) // len(images))
    sheet = Image.new("RGB", (width * len(images), top + height + keys * line))
    draw = ImageDraw.Draw(sheet)
    draw.text((4, 2), figure.title, "white", font)
    for at, (image, each) in enumerate(zip(images, figure.pictures, strict=True)):
        sheet.paste(image, (at * width, top))
        draw.text(((at + 0.5) * width, top - line), each.caption, "white", font, "ma")
        for row, (name, colour) in enumerate(figure.legend[at :: len(images)]):
            draw.text((at * width + 4, top + height + row * line), f"■ {name}", colour, font)
    return sheet
