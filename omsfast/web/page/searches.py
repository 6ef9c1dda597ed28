"""The galleries of searches: a query, and its hits."""

import os
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import Field

from omsfast.errors import InputError
from omsfast.images.picture import Box
from omsfast.index.searcher import Hit
from omsfast.report import markup
from omsfast.report.cards import QUERY, Card, has_angles, hit_card, hits_key, item_card
from omsfast.web import schemas
from omsfast.web.page.layout import Figures, button, gallery, picture_of
from omsfast.web.queues import ForPictures, ForSearch
from omsfast.web.service import Service

router = APIRouter()


class UploadSearch(schemas.ImageSearch):
    name: str = Field("your image", max_length=1000)


class RegionSearch(schemas.Search):
    box: str = Field(pattern=schemas.BOX)


@router.post("/image")
def hits_of_upload(
    upload: schemas.Upload, query: Annotated[UploadSearch, Query()], service: ForSearch
) -> HTMLResponse:
    picture = service.decode(upload, query.page)
    whole = Box.whole(picture.shape)
    _require_room(query.area() or whole, service, "the upload: ")
    hits = service.search(service.describe(picture, query.area()), **query.arguments())
    shown = markup.image(markup.data_url(service.thumbnail(picture, None)), query.name)
    card = Card(query.name, query.page, query.area(), QUERY)
    return _results(card, shown + _draggable(whole, card.box), hits, query, service)


@router.get("/item/{id}")
def hits_of_item(
    id: schemas.PathId, query: schemas.SearchQuery, service: ForSearch
) -> HTMLResponse:
    hits = service.similar(id, **query.arguments())
    card = item_card(service.item(id), QUERY)
    shown = picture_of(card) + (_draggable(card.box, None) if card.box else "")
    return _results(card, shown, hits, query, service)


@router.get("/region/{id}")
def hits_of_region(
    id: schemas.PathId, query: Annotated[RegionSearch, Query()], service: ForPictures
) -> HTMLResponse:
    """For any box of the page that an item lies on."""
    item = service.item(id)
    region = Box(*map(int, query.box.split(",")))
    _require_room(region, service)
    with service.page_of(item) as page:
        whole = Box.whole(page.shape)
    hits = service.search(service.describe_region(item, region), **query.arguments())
    source = service.thumbnails.of_file(item.path, item.page, None)
    shown = markup.image(markup.data_url(source), os.path.basename(item.path))
    card = Card(item.path, item.page, region, QUERY, label=item.label)
    return _results(card, shown + _draggable(whole, region), hits, query, service)


def _require_room(box: Sequence[int], service: Service, prefix: str = "") -> None:
    """The library's own message speaks of settings, which the page's user cannot choose."""
    *_, width, height = box
    least = service.index.settings.recipe.least_side
    if min(width, height) < least:
        raise InputError(
            f"{prefix}{width}x{height} is too small: a query needs {least} pixels a side"
        )


def _draggable(shown: Sequence[int], region: Sequence[int] | None) -> str:
    return markup.outlines(shown, [region] if region else [], 'class="draggable"')


def _results(
    query: Card, picture: str, hits: list[Hit], search: schemas.Search, service: Service
) -> HTMLResponse:
    settings = service.index.settings
    cards = [hit_card(hit, settings) for hit in hits]
    figures = Figures([query, *cards], service)

    def votes(card: Card) -> str:
        like = button("Like", "like", card.id, pressed=card.id in search.like)
        return like + button("Unlike", "unlike", card.id, pressed=False)

    panel = markup.figure(query, picture, figures.captions.of(query, _controls(query, search)))
    found = markup.section("", (figures.of(card, votes(card)) for card in cards))
    if not hits:
        found = markup.note("No other item fits this search.")
    kind = "search turnable" if has_angles(settings) else "search"
    return gallery(
        f"Hits for {os.path.basename(query.path)}",
        [hits_key([hits], settings)],
        f'<div class="{kind}"><aside>{panel}</aside>{found}</div>',
    )


def _controls(query: Card, search: schemas.Search) -> str:
    """What can be done to the query, and the votes that can be taken back."""
    is_item = query.id is not None
    if is_item and query.box is None:
        hint = buttons = ""
    else:
        hint = "<p>Drag on the picture to search with a region.</p>"
        buttons = button("View", "open", query.id) if is_item else ""
    if not is_item and query.box:
        buttons += button("Clear the region", "box", "")
    buttons += "".join(button(f"Liked: id {id}", "like", id, True) for id in search.like)
    buttons += "".join(button(f"Unliked: id {id}", "unlike", id, True) for id in search.unlike)
    return f'{hint}<div class="buttons">{buttons}</div>'
