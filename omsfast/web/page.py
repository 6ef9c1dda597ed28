"""The page, and the galleries that its script asks for and shows as they come."""

from collections.abc import Iterable
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse, HTMLResponse

from omsfast.index.searcher import Hit
from omsfast.index.storage.rows import Item
from omsfast.report.gallery import STYLE_SHEET, Card, data_url, encoded, figure, hit_card, section
from omsfast.web import schemas
from omsfast.web.queues import ForClusters, ForPictures, ForSearch

STATIC = Path(__file__).with_name("static")

_SAMPLE = 28

router = APIRouter(include_in_schema=False)


@router.get("/")
async def page() -> FileResponse:
    return FileResponse(STATIC / "index.html")


@router.get("/static/gallery.css")
async def card_styles() -> FileResponse:
    return FileResponse(STYLE_SHEET)


@router.get("/gallery/sample")
def sample(service: ForPictures) -> HTMLResponse:
    items = service.sample(_SAMPLE)
    heading = f"{len(items)} of {len(service.index):,} items: click one, or drop an image"
    figures = (_item_figure(item, f"id {item.id}") for item in items)
    return _gallery([section(heading if items else "The index is empty", figures)])


@router.post("/gallery/image")
def hits_of_image(
    upload: schemas.Upload, query: schemas.ImageSearchQuery, service: ForSearch
) -> HTMLResponse:
    picture = service.decode(upload, query.page)
    hits = service.search(service.describe(picture, query.area()), **query.arguments())
    preview = data_url(service.thumbnail(picture, query.area()))
    return _results(figure(Card("your image", query.page, None, "query"), preview), hits)


@router.get("/gallery/item/{id}")
def hits_of_item(
    id: schemas.PathId, query: schemas.SearchQuery, service: ForSearch
) -> HTMLResponse:
    hits = service.similar(id, **query.arguments())
    return _results(_item_figure(service.item(id), "query"), hits)


@router.get("/gallery/clusters")
def clusters(query: schemas.ClusteringQuery, service: ForClusters) -> HTMLResponse:
    return _gallery(
        section(
            f"Cluster {number}: {size:,} member{'s' * (size != 1)}",
            (_item_figure(item, f"{distance:.3f}") for item, distance in members),
        )
        for number, size, members in service.groups(query.k, query.members)
    )


def _results(query_figure: str, hits: list[Hit]) -> HTMLResponse:
    figures = (_linked(hit, hit_card(hit)) for hit in hits)
    return _gallery([section("The query and its nearest items", [query_figure, *figures])])


def _item_figure(item: Item, caption: str) -> str:
    return _linked(item, Card(item.path, item.page, item.box, caption))


def _linked(item: Item, card: Card) -> str:
    return figure(card, item.box and f"api/items/{item.id}/image", f"#item/{item.id}")


def _gallery(sections: Iterable[str]) -> HTMLResponse:
    return HTMLResponse(encoded("\n".join(sections)))
