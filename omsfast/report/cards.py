"""What a card says of an image, in plain words. `markup.py` turns cards into HTML."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from omsfast.errors import ImageError
from omsfast.index.searcher import Hit
from omsfast.index.settings import Settings
from omsfast.index.storage.rows import Item
from omsfast.report.plurals import counted

if TYPE_CHECKING:
    from omsfast.index.tasks.duplicates import Copy, Duplicates

QUERY = "query"  # the caption of a query's card
CLUSTERS_KEY = "The most typical members come first. A distance is to the cluster's centre."

_NAMED_SKIPS = 10
# An attached descriptor keeps the name that its user gave it.
_PLAIN_NAMES = {
    "gabor": "grain",
    "colour": "colours",
    "correlogram": "colour patches",
    "colour_edges": "edge strengths",
    "layout": "layout",
    "surface": "material",
    "lbp": "fine detail",
    "cooccurrence": "smoothness",
    "tamura": "coarseness",
    "edges": "edge directions",
    "moments": "main shape",
    "outline": "its outline",
    "neighbours": "other hits",
    "feedback": "your likes",
}


class Card(NamedTuple):
    path: str
    page: int
    box: Sequence[int] | None
    caption: str
    id: int | None = None
    label: str | None = None
    angle: float | None = None  # with `mirrored`, how the query is turned into this image
    mirrored: bool = False
    parts: tuple[tuple[str, float], ...] = ()  # of its distance, by their plain names


def item_card(item: Item, caption: str = "") -> Card:
    return Card(item.path, item.page, item.box, caption, item.id, item.label)


def hit_card(hit: Hit, settings: Settings) -> Card:
    parts = tuple((_PLAIN_NAMES.get(name, name), share) for name, share in hit.parts.items())
    card = item_card(hit, f"distance {hit.distance:.3f}")._replace(parts=parts)
    if not has_angles(settings):
        return card
    caption = f"{card.caption}\n{'mirrored, ' * hit.mirrored}turned {hit.angle:.0f}°"
    if hit.zoom != 1:
        caption += f", zoomed {hit.zoom:.2f} times"
    return card._replace(caption=caption, angle=hit.angle, mirrored=hit.mirrored)


def member_card(item: Item, distance: float) -> Card:
    return item_card(item, f"distance {distance:.3f}")


def copy_card(copy: "Copy") -> Card:
    return item_card(copy, f"{copy.width}x{copy.height}\n{counted(copy.size, 'byte')}")


def has_angles(settings: Settings) -> bool:
    """Whether a hit's angle is that of its whole picture.

    Where most of the weight lies on descriptors that do not turn, as for photos, it is not.
    """
    weights = settings.all_weights
    return 2 * weights[settings.main] >= sum(weights.values())


def hits_key(answers: Sequence[Sequence[Hit]], settings: Settings) -> str:
    """How to read the cards of these lists of hits."""
    sentences = ["A smaller distance is a closer match."]
    if has_angles(settings):
        sentences.append("The query, turned counter-clockwise by the angle, lines up with the hit.")
    if any(hit.parts for hits in answers for hit in hits):
        sentences.append("The parts add up to the distance.")
    if any(list(hits) != sorted(hits, key=lambda hit: hit.distance) for hits in answers):
        sentences.append("Hits that resemble the best ones move up the list.")
    return " ".join(sentences)


def copies_notes(found: "Duplicates", groups: int) -> list[str]:
    notes = ["No image is a copy of another."]
    if groups:
        notes = [f"{counted(groups, 'group')} of copies. Each begins with its best copy."]
    if found.unchecked:
        notes.append(f"{counted(found.unchecked, 'row')} had no pixels to check.")
    return notes + skipped_notes(found.skipped)


def skipped_notes(skipped: Sequence[ImageError]) -> list[str]:
    notes = [f"Skipped {error}." for error in skipped[:_NAMED_SKIPS]]
    if len(skipped) > _NAMED_SKIPS:
        notes.append("More files were skipped. The command names them.")
    return notes
