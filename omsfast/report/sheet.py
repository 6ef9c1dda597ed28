"""A contact sheet: rows of captioned images in one PNG."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from omsfast.runtime.files import MARK, replacing
from omsfast.runtime.memory import Array

_GAP = 8
_CAPTION = 20


def write_sheet(path: Path, rows: Sequence[Sequence[tuple[Array, str]]]) -> None:
    """The images are uint8, in grey or RGB. The first of each row stands apart."""
    font = ImageFont.load_default(13)
    room = [
        [max(pixels.shape[1], math.ceil(font.getlength(caption))) for pixels, caption in row]
        for row in rows
    ]
    widths = [max(column) + _GAP for column in itertools.zip_longest(*room, fillvalue=0)]
    widths[0] += 2 * _GAP
    heights = [max(len(pixels) for pixels, _ in row) + _CAPTION + _GAP for row in rows]
    *lefts, width = itertools.accumulate(widths, initial=_GAP)
    *tops, height = itertools.accumulate(heights, initial=_GAP)

    coloured = any(pixels.ndim == 3 for row in rows for pixels, _ in row)
    sheet = Image.new("RGB" if coloured else "L", (width, height), "white")
    draw = ImageDraw.Draw(sheet)
    for top, row in zip(tops, rows, strict=True):
        for left, (pixels, caption) in zip(lefts, row, strict=False):
            sheet.paste(Image.fromarray(pixels), (left, top))
            draw.text((left, top + len(pixels) + 3), caption, "black", font)
    text = PngImagePlugin.PngInfo()
    text.add_text("Software", MARK)
    with replacing(path) as partial:
        sheet.save(partial, "PNG", pnginfo=text)
