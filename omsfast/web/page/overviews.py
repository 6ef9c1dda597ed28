"""The galleries of the whole index: its items, clusters, duplicates and outliers."""

import itertools
import os
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from omsfast.errors import InputError
from omsfast.index.searcher import Searcher
from omsfast.index.tasks.outliers import LEAST_ROWS, Outlier
from omsfast.report.cards import (
    CLUSTERS_KEY,
    Card,
    copies_notes,
    copy_card,
    item_card,
    member_card,
)
from omsfast.report.plurals import counted
from omsfast.web import schemas, surveys
from omsfast.web.api import Answer
from omsfast.web.page.layout import Figures, gallery, link, pager
from omsfast.web.queues import ForPictures, ForSurveys

_SAMPLE = 28
_CHOICE_SAMPLE = 1000
_ITEMS_A_PAGE = 48
_GROUPS_A_PAGE = 12
_SHOWN_COPIES = 12

Start = Annotated[schemas.Id, Query()]

router = APIRouter()


class Clustering(BaseModel):
    """Without `k`, the number of clusters is chosen as `omsfast cluster` chooses it."""

    k: int | None = Field(None, ge=1, le=schemas.MOST_CLUSTERS)
    members: int = Field(12, ge=1, le=_ITEMS_A_PAGE)
    start: schemas.Id = 0

    def address_of(self, number: int) -> str:
        return f"#cluster/{number}?" + (f"k={self.k}&" if self.k else "")


@router.get("/sample")
def sample(service: ForPictures) -> HTMLResponse:
    cards = [item_card(item) for item in service.sample(_SAMPLE)]
    if not cards:
        return gallery("The index is empty", ["Add images to it with omsfast index."])
    return gallery(
        f"{len(cards)} of {counted(len(service.index), 'item')}",
        ["Click one to search with it, or drop or paste an image."],
        Figures(cards, service).section("", cards),
    )


@router.get("/choices")
def choices(service: ForPictures) -> Answer:
    """Labels and folders to suggest."""
    items = service.sample(_CHOICE_SAMPLE)
    labels = {item.label for item in items if item.label}
    folders = {os.path.dirname(item.path) for item in items} - {""}
    return Answer({"labels": sorted(labels), "under": sorted(folders)})


@router.get("/clusters")
def clusters(query: Annotated[Clustering, Query()], service: ForSurveys) -> HTMLResponse:
    items = len(service.index)
    if items == 0:
        return gallery("Clusters", ["The index is empty."])
    notes = [CLUSTERS_KEY]
    if query.k is None:
        notes.append("This number of clusters sets them furthest apart. Type another to try it.")
    elif query.k > items:
        notes.append(f"The index has too few items for {query.k} clusters.")
        query.k = items
    groups = [
        (number, size, [member_card(*member) for member in members])
        for number, size, members in service.groups(query.k, query.members)
    ]
    figures = Figures((card for *_, cards in groups for card in cards), service)
    sections = []
    for number, size, cards in groups:
        sections.append(figures.section(f"Cluster {number}: {counted(size, 'member')}", cards))
        if size > len(cards):
            everyone = link(f"All {size:,} members", query.address_of(number))
            sections.append(f"<p>{everyone}</p>")
    return gallery(counted(len(groups), "cluster"), notes, *sections)


@router.get("/cluster/{number}")
def cluster(
    number: schemas.PathId, query: Annotated[Clustering, Query()], service: ForSurveys
) -> HTMLResponse:
    def read(_: Searcher) -> tuple[int, list[surveys.Member]]:
        grouping = surveys.grouping(service.index, query.k)
        if number >= grouping.model.n_clusters:
            raise InputError(f"there is no cluster {number} among {grouping.model.n_clusters}")
        return surveys.members(grouping, number, query.start, _ITEMS_A_PAGE)

    size, members = service.index.read(read)
    cards = [member_card(*member) for member in members]
    return gallery(
        f"Cluster {number}: {counted(size, 'member')}",
        [CLUSTERS_KEY],
        Figures(cards, service).section("", cards),
        pager(query.address_of(number), query.start, _ITEMS_A_PAGE, size),
    )


@router.get("/duplicates")
def duplicates(service: ForSurveys, start: Start = 0) -> HTMLResponse:
    found = surveys.duplicates(service.index)
    groups = list(found.groups)
    shown = groups[start : start + _GROUPS_A_PAGE]
    cards = [[copy_card(copy) for copy in group[:_SHOWN_COPIES]] for group in shown]
    figures = Figures(itertools.chain(*cards), service)
    sections = []
    for number, (group, own) in enumerate(zip(shown, cards, strict=True), start):
        sections.append(figures.section(f"Group {number}: {len(group):,} copies", own))
        if len(group) > len(own):
            sections.append(f"<p>{link(f'All {len(group):,} copies', f'#copies/{number}')}</p>")
    pages = pager("#duplicates?", start, _GROUPS_A_PAGE, len(groups))
    return gallery("Duplicates", copies_notes(found, len(groups)), *sections, pages)


@router.get("/copies/{number}")
def copies(number: schemas.PathId, service: ForSurveys, start: Start = 0) -> HTMLResponse:
    groups = list(surveys.duplicates(service.index).groups)
    if number >= len(groups):
        raise InputError(f"there is no group {number} among {len(groups)}")
    group = groups[number]
    cards = [copy_card(copy) for copy in group[start : start + _ITEMS_A_PAGE]]
    return gallery(
        f"Group {number}: {len(group):,} copies",
        [],
        Figures(cards, service).section("", cards),
        pager(f"#copies/{number}?", start, _ITEMS_A_PAGE, len(group)),
    )


@router.get("/outliers")
def outliers(service: ForSurveys, start: Start = 0) -> HTMLResponse:
    if len(service.index) < LEAST_ROWS:
        return gallery("Outliers", ["The index has too few items for any to stand out."])
    found = surveys.outliers(service.index)
    cards = [_outlier_card(outlier) for outlier in found[start : start + _ITEMS_A_PAGE]]
    notes = [
        "The images that are least like the rest come first. A usual score is 1, and one over "
        f"{found[0].threshold:.2f} is unusual."
    ]
    if service.index.settings.recipe.tile:
        notes.append("Each card is an image's oddest tile. View shows where it lies.")
    if not found[0].unusual:
        notes.append("No image is unusual.")
    return gallery(
        "Outliers",
        notes,
        Figures(cards, service).section("", cards),
        pager("#outliers?", start, _ITEMS_A_PAGE, len(found)),
    )


def _outlier_card(outlier: Outlier) -> Card:
    caption = f"score {outlier.score:.2f}{', unusual' * outlier.unusual}"
    return Card(outlier.path, outlier.page, outlier.box, caption, outlier.id, outlier.label)
