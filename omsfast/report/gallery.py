"""Cards of images as HTML: for the server's page, and for sheets that need no other file."""

import base64
import os
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from omsfast.errors import InputError, TooLargeError
from omsfast.features.recipe import Recipe
from omsfast.index.searcher import Hit
from omsfast.report.thumbnails import Thumbnails
from omsfast.runtime.files import MARK, write_whole

STYLE_SHEET = Path(__file__).with_name("gallery.css")
_TURN_SWITCH = '<label><input type="checkbox" id="turn"> Turn hits to match the query</label>'

_SHEET_SIDE = 160


class Card(NamedTuple):
    path: str
    page: int
    box: Sequence[int] | None
    caption: str
    angle: float | None = None  # with `mirrored`, how the query is turned into this image
    mirrored: bool = False
    parts: tuple[tuple[str, float], ...] = ()  # of its distance, by name


def hit_card(hit: Hit) -> Card:
    caption = f"{hit.distance:.3f} at {hit.angle:.0f}°"
    if hit.mirrored:
        caption += ", mirrored"
    if hit.zoom != 1:
        caption += f", zoom {hit.zoom:.2f}"
    parts = tuple(hit.parts.items())
    return Card(hit.path, hit.page, hit.box, caption, hit.angle, hit.mirrored, parts)


def figure(card: Card, image_url: str | None, link: str | None = None) -> str:
    """The style sheet undoes the card's turn while the checkbox `#turn` is on."""
    turn = half_turn = ""
    if card.angle is not None:
        turn = f' style="--angle: {card.angle:g}deg; --across: {-1 if card.mirrored else 1}"'
        half_turn = (
            '<label class="half-turn" title="An angle is known only up to a half turn">'
            '<input type="checkbox">180°</label>'
        )
    name = escape(os.path.basename(card.path))
    image = f'<img alt="{name}" src="{escape(image_url)}"{turn}>' if image_url else "no image"
    target = f' href="{escape(link)}"' if link else ""
    return (
        f'<figure><a class="frame"{target}>{image}</a>{half_turn}<figcaption>'
        f'{escape(card.caption)}<small title="{escape(card.path)}">{name}</small>'
        f"{_parts_table(card.parts)}</figcaption></figure>"
    )


def section(heading: str, figures: Iterable[str]) -> str:
    return "\n".join([f"<h2>{escape(heading)}</h2><section>", *figures, "</section>"])


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def encoded(html: str) -> bytes:
    """Bytes of a file's name that are not UTF-8 show as escapes."""
    return html.encode(errors="backslashreplace")


def write_gallery(
    path: Path, title: str, sections: Sequence[tuple[str, Sequence[Card]]], recipe: Recipe
) -> None:
    urls = _image_urls((card for _, cards in sections for card in cards), recipe)
    switch = _TURN_SWITCH if any(card.angle is not None for card in urls) else ""
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta name="generator" content="{MARK}">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLE_SHEET.read_text('utf-8')}</style>",
        f"<header><h1>{escape(title)}</h1>{switch}</header><main>",
        *(
            section(heading, (figure(card, urls[card]) for card in cards))
            for heading, cards in sections
        ),
        "</main></html>",
    ]
    write_whole(path, encoded("\n".join(lines)))


def _parts_table(parts: Sequence[tuple[str, float]]) -> str:
    rows = "".join(f"<tr><td>{escape(name)}<td>{share:.3f}" for name, share in parts)
    return rows and f"<details><summary>parts</summary><table>{rows}</table></details>"


def _image_urls(cards: Iterable[Card], recipe: Recipe) -> dict[Card, str | None]:
    thumbnails = Thumbnails(recipe, _SHEET_SIDE)

    def url(card: Card) -> str | None:
        try:
            return data_url(thumbnails.of_file(card.path, card.page, card.box))
        except (InputError, TooLargeError):
            return None

    # In order of file, so that one with many tiles is decoded once.
    return {card: url(card) for card in sorted(set(cards), key=lambda card: card[:2])}
