"""Cards as HTML, for the server's page and for sheets. Users' text is escaped here."""

import base64
import itertools
import os
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path, PurePath

from omsfast.report.cards import QUERY, Card

STYLE_SHEET = Path(__file__).with_name("gallery.css")

_HALF_TURN = (
    '<label class="half-turn" title="An angle is known only up to a half turn">'
    '<input type="checkbox">180°</label>'
)


class Captions:
    """Says of each card what tells it from the others that are shown with it."""

    def __init__(self, cards: Sequence[Card], tiled: bool) -> None:
        self._tiled = tiled
        self._paged = {card.path for card in cards if card.page}
        folders = [PurePath(card.path).parent.parts for card in cards if card.id is not None]
        # Of the folders that all share, only the last is named.
        alike = itertools.takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
        self._shared = tuple(names[0] for names in alike)[:-1]

    def of(self, card: Card, extra: str = "") -> str:
        """`extra` is HTML to end with."""
        place = [f"page {card.page}"] if card.path in self._paged else []
        if card.box and self.is_part(card):
            x, y, width, height = card.box
            place.append(f"{width}x{height} at {x},{y}")
        folder = os.path.dirname(card.path)
        lines = {
            "name": os.path.basename(card.path),
            "place": ", ".join(place),
            "folder": folder and f"in {self._shortened(folder)}",
            "label": card.label and f"label {card.label}",
            "id": card.id is not None and f"id {card.id}",
        }
        facts = "".join(
            f'<small class="{kind}">{escape(text)}</small>' for kind, text in lines.items() if text
        )
        return (
            f'<figcaption title="{escape(card.path)}">{escape(card.caption)}{facts}'
            f"{_parts_table(card.parts)}{extra}</figcaption>"
        )

    def is_part(self, card: Card) -> bool:
        """A row's box is its whole page, unless the index is tiled. A query's box was chosen."""
        return card.box is not None and (self._tiled or card.id is None)

    def _shortened(self, folder: str) -> str:
        parts = PurePath(folder).parts
        count = len(self._shared)
        is_below = count > 1 and parts[:count] == self._shared
        return str(PurePath("…", *parts[count:])) if is_below else folder


def figure(card: Card, picture: str, caption: str, link: str | None = None) -> str:
    """`picture` and `caption` are HTML. The style sheet undoes a turn while `#turn` is ticked."""
    turn = half_turn = ""
    if card.angle is not None:
        turn = f' style="--angle: {card.angle:g}deg; --across: {-1 if card.mirrored else 1}"'
        half_turn = _HALF_TURN
    target = f' href="{escape(link)}"' if link else ""
    kind = ' class="query"' if card.caption == QUERY else ""
    return (
        f'<figure{kind}><a class="frame"{target}{turn}>{picture}</a>{half_turn}{caption}</figure>'
    )


def image(url: str, description: str) -> str:
    return f'<img alt="{escape(description)}" loading="lazy" src="{escape(url)}">'


def outlines(shown: Sequence[int], boxes: Iterable[Sequence[int]], attributes: str = "") -> str:
    """A layer over the picture of the box `shown`. All boxes are in the source's pixels."""
    rectangles = "".join(
        f'<rect x="{x}" y="{y}" width="{width}" height="{height}"/>'
        for x, y, width, height in boxes
    )
    return f'<svg viewBox="{" ".join(map(str, shown))}" {attributes}>{rectangles}</svg>'


def no_picture(cause: str) -> str:
    return f'<span class="no-picture">No picture: {escape(cause)}.</span>'


def section(heading: str, figures: Iterable[str]) -> str:
    title = heading and f"<h2>{escape(heading)}</h2>"
    return "\n".join([f"{title}<section>", *figures, "</section>"])


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def data_url(picture: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def encoded(html: str) -> bytes:
    """Bytes of a file's name that are not UTF-8 show as escapes."""
    return html.encode(errors="backslashreplace")


def _parts_table(parts: Sequence[tuple[str, float]]) -> str:
    rows = "".join(f"<tr><td>{escape(name)}<td>{share:.3f}" for name, share in parts)
    return rows and f"<details><summary>Parts</summary><table>{rows}</table></details>"
