"""A page of thumbnails that needs no other file."""

import base64
import functools
import io
import itertools
import os
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from omsfast.errors import InputError
from omsfast.features.recipe import MAX_PIXELS, Recipe
from omsfast.images.picture import Box, Picture, size_limit
from omsfast.images.sources import pages_of
from omsfast.index.searching import Hit
from omsfast.runtime.files import MARK, write_whole

_SIDE = 160
_STYLE = f"""
body {{ font: 14px system-ui, sans-serif; margin: 2rem; color: #222 }}
h2 {{ font-size: 1rem; margin-top: 2rem; overflow-wrap: anywhere }}
section {{ display: flex; flex-wrap: wrap; gap: 12px }}
figure {{ margin: 0; width: {_SIDE}px; overflow-wrap: anywhere }}
img, .absent {{ width: {_SIDE}px; height: {_SIDE}px; object-fit: contain; background: #eee }}
small {{ color: #666; display: block }}
"""


class Card(NamedTuple):
    path: str
    page: int
    box: Sequence[int] | None
    caption: str


def hit_card(hit: Hit) -> Card:
    caption = f"{hit.distance:.3f} at {hit.angle:.0f}°" + (", mirrored" if hit.mirrored else "")
    return Card(
        hit.path, hit.page, hit.box, caption + (f", zoom {hit.zoom:.2f}" if hit.zoom != 1 else "")
    )


def write_gallery(
    path: Path, title: str, sections: Sequence[tuple[str, Sequence[Card]]], recipe: Recipe
) -> None:
    # In order of file, so that one with many tiles is decoded once.
    cards = sorted({card for _, cards in sections for card in cards}, key=lambda card: card[:2])
    read = functools.lru_cache(1)(_read)
    pictures = {card: _thumbnail(read(card.path, card.page), card.box, recipe) for card in cards}
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta name="generator" content="{MARK}">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
    ]
    for heading, shown in sections:
        figures = (_figure(card, pictures[card]) for card in shown)
        lines += [f"<h2>{escape(heading)}</h2><section>", *figures, "</section>"]
    write_whole(path, "\n".join([*lines, "</html>"]).encode(errors="backslashreplace"))


def _figure(card: Card, picture: str) -> str:
    name = f'<small title="{escape(card.path)}">{escape(os.path.basename(card.path))}</small>'
    return f"<figure>{picture}<figcaption>{escape(card.caption)}{name}</figcaption></figure>"


def _read(path: str, page: int) -> Picture | None:
    try:
        return next(itertools.islice(pages_of(path, size_limit(MAX_PIXELS)), page, None), None)
    except InputError:
        return None


def _thumbnail(picture: Picture | None, box: Sequence[int] | None, recipe: Recipe) -> str:
    part = picture.crop(Box(*box)) if picture and box else picture
    if part is None or part.samples.size == 0:
        return '<div class="absent">no image</div>'
    stride = max(1, max(part.shape) // (4 * _SIDE))
    black, white = recipe.value_range or (0, part.white or 1)
    values = (part.samples[::stride, ::stride].astype(float) - black) * (255 / (white - black))
    image, data = Image.fromarray(np.nan_to_num(values).clip(0, 255).astype(np.uint8)), io.BytesIO()
    image.thumbnail((_SIDE, _SIDE))
    image.save(data, "JPEG", quality=85)
    return f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}">'
