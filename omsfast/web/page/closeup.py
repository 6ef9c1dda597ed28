"""One item at a large size: outlined in its source, and with a map of where the query lies."""

import functools
import io
import os
from collections.abc import Callable, Sequence
from html import escape
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from PIL import Image

from omsfast.errors import InputError
from omsfast.images.pages import Page
from omsfast.images.picture import Box, Picture
from omsfast.images.reading import read_part
from omsfast.index.storage.rows import Item
from omsfast.location.drawing import KEY, heat_map
from omsfast.location.locator import Locator, Search
from omsfast.report import markup
from omsfast.report.thumbnails import Thumbnails
from omsfast.segmentation.cells import BANK
from omsfast.web import schemas
from omsfast.web.page.layout import button, link
from omsfast.web.queues import ForPictures
from omsfast.web.service import Service

_SIDE = 960
# These bound the work of a map. They are in pixels as the index sees them, after any shrinking.
_MOST_SAMPLE = 512
_MOST_MAPPED = 2048
_MOST_WINDOW = 128
_WINDOWS_ACROSS = 3  # at least, so that the map of a small image is more than one value
_HEAT_SHARE = 0.7

router = APIRouter()


class Closeup(schemas.Region):
    """`page` and `box` are the query's."""

    of: schemas.Id | None = None  # the query, if that is an item
    mirror: bool = False


@router.get("/closeup/{id}")
def beside_item(
    id: schemas.PathId, query: Annotated[Closeup, Query()], service: ForPictures
) -> HTMLResponse:
    def sample(of: int) -> Picture:
        item = service.item(of)
        with service.page_of(item) as page:
            return _sample(page, query.area() or item.box, service)

    wanted = None if query.of is None else functools.partial(sample, query.of)
    return _closeup(service.item(id), wanted, query.mirror, service)


@router.post("/closeup/{id}")
def beside_upload(
    id: schemas.PathId,
    upload: schemas.Upload,
    query: Annotated[Closeup, Query()],
    service: ForPictures,
) -> HTMLResponse:
    def sample() -> Picture:
        return _sample(Page.of(service.decode(upload, query.page)), query.area(), service)

    return _closeup(service.item(id), sample, query.mirror, service)


def _closeup(
    item: Item, sample: Callable[[], Picture] | None, mirror: bool, service: Service
) -> HTMLResponse:
    thumbnails = Thumbnails(service.index.settings.recipe, _SIDE)
    with service.page_of(item) as page:
        whole = Box.whole(page.shape)
        box = item.box or whole
        source = markup.data_url(thumbnails.of_page(page, None))
        layers = markup.image(source, "The item's source") + markup.outlines(
            whole, [box] if box != whole else [], f'class="draggable" data-item="{item.id}"'
        )
        panels = _panel(layers, whole, "Drag on the picture to search with a region.")
        try:
            if sample is not None:
                panels += _map(sample(), mirror, page, box, thumbnails, service)
        except InputError as error:
            panels += markup.note(f"There is no map of where the query lies: {error}.")
    facts = {
        "Path": item.path,
        "Page": item.page or None,
        "Size": f"{whole.width}x{whole.height}",
        "Outlined": f"{box.width}x{box.height} at {box.x},{box.y}" if box != whole else None,
        "Label": item.label,
        "Id": item.id,
    }
    rows = (
        f"<dt>{name}<dd>{escape(str(fact))}" for name, fact in facts.items() if fact is not None
    )
    buttons = link("Search with this", f"#item/{item.id}")
    if sample is not None:
        buttons += button("Only this folder", "under", os.path.dirname(item.path))
        buttons += button("Only this label", "labels", item.label) if item.label else ""
    html = (
        f'<h2 id="closeup-title">{escape(os.path.basename(item.path))}</h2>'
        f'<div class="panels">{panels}</div><dl>{"".join(rows)}</dl>'
        f'<div class="buttons">{buttons}</div>'
    )
    return HTMLResponse(markup.encoded(html))


def _map(
    sample: Picture, mirror: bool, page: Page, box: Box, thumbnails: Thumbnails, service: Service
) -> str:
    """The panel that shows where the sample lies in the page, or in the part around its box."""
    zoom = _zoom(page, service)
    area = _around(box, round(_MOST_MAPPED / zoom), Box.whole(page.shape))
    picture = read_part(page, area, round(max(area.shape) * zoom))
    window = min(*sample.shape, min(picture.shape) // _WINDOWS_ACROSS, _MOST_WINDOW)
    search = Search(k=1, window=max(window, BANK.least_side), mirror=mirror)
    found = Locator(sample, search).locate(picture)

    with Image.open(io.BytesIO(thumbnails.of_picture(picture, None))) as shown:
        grey = shown.convert("L").convert("RGB")
    height, width = picture.shape
    blend = io.BytesIO()
    heat = heat_map(found, grey.size, width)
    Image.blend(grey, heat, _HEAT_SHARE).save(blend, "JPEG", quality=85)
    layers = markup.image(markup.data_url(blend.getvalue()), "A heat map of the query's texture")
    layers += markup.outlines((0, 0, width, height), [found.regions[0].box])
    where = "around this item" if area.shape != page.shape else "in this image"
    caption = f"Where the query's texture lies {where}, with its best match outlined. {KEY}"
    return _panel(layers, area, caption)


def _sample(page: Page, box: Sequence[int] | None, service: Service) -> Picture:
    zoom = _zoom(page, service)
    chosen = Box(*box) if box else Box.whole(page.shape)
    middle = _around(chosen, round(_MOST_SAMPLE / zoom), chosen)
    return read_part(page, middle, max(1, round(max(middle.shape) * zoom)))


def _zoom(page: Page, service: Service) -> float:
    """The index compares images after it has shrunk them, and so does the map."""
    max_side = service.index.settings.recipe.max_side
    return min(1, max_side / max(page.shape)) if max_side else 1


def _around(box: Box, side: int, bounds: Box) -> Box:
    """As much of a square about the box's middle as fits within the bounds."""
    width = min(side, bounds.width)
    height = min(side, bounds.height)
    x = min(max(box.x + (box.width - width) // 2, bounds.x), bounds.x + bounds.width - width)
    y = min(max(box.y + (box.height - height) // 2, bounds.y), bounds.y + bounds.height - height)
    return Box(x, y, width, height)


def _panel(layers: str, shown: Box, caption: str) -> str:
    frame = (
        f'<div class="frame" style="aspect-ratio: {shown.width} / {shown.height}">{layers}</div>'
    )
    return f"<figure>{frame}<figcaption>{escape(caption)}</figcaption></figure>"
