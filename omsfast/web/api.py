"""The JSON endpoints. Their docstrings go into the OpenAPI description."""

import json
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from omsfast.index.searcher import Hit
from omsfast.index.storage.rows import Item
from omsfast.web import schemas
from omsfast.web.queues import ForPictures, ForSearch, ForSurveys
from omsfast.web.service import Service
from omsfast.web.vectors import Batch, first_of, to_batch, to_lists

router = APIRouter(prefix="/api", responses={"4XX": {"model": schemas.Problem}})


class Answer(JSONResponse):
    """In ASCII, as `--json` prints it: a name that is not UTF-8 survives as escapes."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


@router.get("/info", response_model=schemas.Info)
def info(service: ForSearch) -> Answer:
    """The index's size and settings, and the limits on an upload."""
    facts = service.index.info()
    return Answer(
        {"count": facts["count"], "settings": facts["settings"], **service.limits._asdict()}
    )


@router.post("/search/image", response_model=schemas.Hits)
def search_by_image(
    upload: schemas.Upload, query: schemas.ImageSearchQuery, service: ForSearch
) -> Answer:
    """The nearest items to an uploaded image."""
    features = service.describe(service.decode(upload, query.page), query.area())
    return _hits(service.search(features, **query.arguments()))


@router.get("/search/item/{id}", response_model=schemas.Hits)
def search_by_item(id: schemas.PathId, query: schemas.SearchQuery, service: ForSearch) -> Answer:
    """The nearest items to an item, other than itself."""
    return _hits(service.similar(id, **query.arguments()))


@router.post("/search/features", response_model=schemas.Hits, max_body_size=schemas.MOST_JSON_BYTES)
def search_by_features(
    body: schemas.FeatureSearch, query: schemas.SearchQuery, service: ForSearch
) -> Answer:
    """The nearest items to one image's raw features."""
    arguments = query.arguments()
    if body.ids is not None:
        arguments["ids"] = set(body.ids).intersection(query.ids or body.ids)
    return _hits(service.search(to_batch([body.features]), **arguments))


@router.post("/features", response_model=schemas.Described)
def image_features(
    upload: schemas.Upload, query: schemas.RegionQuery, service: ForSearch
) -> Answer:
    """An uploaded image's raw features, with the index's settings."""
    features = service.describe(service.decode(upload, query.page), query.area())
    return Answer({"features": first_of(features)})


@router.post("/distances", response_model=schemas.Distances, max_body_size=schemas.MOST_JSON_BYTES)
def distances(body: schemas.Pairs, query: schemas.MatchingQuery, service: ForSearch) -> Answer:
    """The matrix between two sets of items or features, as searches measure it."""
    first, second = (_selected(side, service) for side in (body.first, body.second))
    matrix = service.index.distances(first, second, **query.options())
    return Answer({"distances": to_lists(matrix)})


@router.get("/items/{id}", response_model=Item)
def item(id: schemas.PathId, service: ForSearch) -> Answer:
    """Where an item comes from."""
    return Answer(vars(service.item(id)))


@router.get("/items/{id}/features", response_model=schemas.Described)
def item_features(id: schemas.PathId, service: ForSearch) -> Answer:
    """An item's raw features."""
    return Answer({"features": first_of(service.stored_features([id]))})


@router.get(
    "/items/{id}/image", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def item_image(id: schemas.PathId, service: ForPictures) -> Response:
    """A thumbnail of an item."""
    return Response(service.item_thumbnail(id), media_type="image/jpeg")


@router.get("/clusters", response_model=schemas.Clusters)
def clusters(query: schemas.ClusteringQuery, service: ForSurveys) -> Answer:
    """K-means clusters of the index, each with the members nearest to its centre."""
    found = [
        {
            "number": number,
            "size": size,
            "members": [{**vars(item), "distance": distance} for item, distance in members],
        }
        for number, size, members in service.groups(query.k, query.members)
    ]
    return Answer({"clusters": found})


def _hits(hits: list[Hit]) -> Answer:
    return Answer({"hits": [vars(hit) for hit in hits]})


def _selected(selection: schemas.Selection, service: Service) -> Batch:
    if selection.features:
        return to_batch(selection.features)
    return service.stored_features(selection.ids or [])
