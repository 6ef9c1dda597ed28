"""The pieces of HTML that the galleries share."""

import os
from collections.abc import Iterable, Sequence
from html import escape

from fastapi.responses import HTMLResponse

from omsfast.report import markup
from omsfast.report.cards import Card
from omsfast.web.service import Service


def gallery(title: str, notes: Iterable[str], *parts: str) -> HTMLResponse:
    """The title and the notes are text, and the parts are HTML."""
    heading = f'<h1 tabindex="-1">{escape(title)}</h1>'
    return HTMLResponse(markup.encoded("\n".join([heading, *map(markup.note, notes), *parts])))


class Figures:
    """The cards of one gallery. A click on a card's picture searches with it."""

    def __init__(self, cards: Iterable[Card], service: Service) -> None:
        tiled = service.index.settings.recipe.tile is not None
        self.captions = markup.Captions(list(cards), tiled)

    def section(self, heading: str, cards: Sequence[Card]) -> str:
        return markup.section(heading, map(self.of, cards))

    def of(self, card: Card, buttons: str = "") -> str:
        if card.box is not None:
            buttons += button("View", "open", card.id)
        caption = self.captions.of(card, f'<div class="buttons">{buttons}</div>')
        return markup.figure(card, picture_of(card), caption, f"#item/{card.id}")


def picture_of(card: Card) -> str:
    if card.box is None:
        return markup.no_picture("it was added as features")
    return markup.image(f"api/items/{card.id}/image", os.path.basename(card.path))


def button(text: str, option: str, value: object, pressed: bool | None = None) -> str:
    """It changes one option in the address: a switch adds or removes its value."""
    state = "" if pressed is None else f' aria-pressed="{str(pressed).lower()}"'
    return f'<button name="{option}" value="{escape(str(value))}"{state}>{escape(text)}</button>'


def link(text: str, address: str) -> str:
    return f'<a class="button" href="{escape(address)}">{escape(text)}</a>'


def pager(address: str, start: int, size: int, total: int) -> str:
    """Links to the pages on either side. `address` ends where a further option may follow."""
    if start == 0 and total <= size:
        return ""
    earlier = link("Previous", f"{address}start={max(0, start - size)}") if start else ""
    later = link("Next", f"{address}start={start + size}") if start + size < total else ""
    shown = f"{start + 1:,} to {min(start + size, total):,}" if start < total else "None"
    return f'<nav class="pager" aria-label="Pages">{earlier} {shown} of {total:,} {later}</nav>'
