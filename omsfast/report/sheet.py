"""A contact sheet: rows of captioned grey images in one PNG."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from omsfast.runtime.files import MARK, replacing
from omsfast.runtime.memory import Array

_GAP, _CAPTION = 8, 20


def write_sheet(path: Path, rows: Sequence[Sequence[tuple[Array, str]]]) -> None:
    """The images are uint8, of one size. The first of each row stands apart."""
    height, width = rows[0][0][0].shape
    across, down = width + _GAP, height + _CAPTION + _GAP
    sheet = Image.new("L", (max(map(len, rows)) * across + 3 * _GAP, len(rows) * down + _GAP), 255)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for row, cells in enumerate(rows):
        for column, (pixels, caption) in enumerate(cells):
            x, y = column * across + (3 if column else 1) * _GAP, row * down + _GAP
            sheet.paste(Image.fromarray(pixels), (x, y))
            draw.text((x, y + height + 3), caption, 0, font)
    text = PngImagePlugin.PngInfo()
    text.add_text("Software", MARK)
    with replacing(path) as partial:
        sheet.save(partial, "PNG", pnginfo=text)
