"""The galleries of the whole index: its items, clusters, duplicates and outliers."""

import itertools
import os
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from omsfast.errors import InputError
from omsfast.index.searcher import Searcher
from omsfast.report.cards import (
    CLUSTERS_KEY,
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


class ClusterPage(schemas.Clustering):
    start: schemas.Id = 0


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
def clusters(query: schemas.ClusteringQuery, service: ForSurveys) -> HTMLResponse:
    count = min(query.k, len(service.index))
    if count == 0:
        return gallery("Clusters", ["The index is empty."])
    groups = [
        (number, size, [member_card(*member) for member in members])
        for number, size, members in service.groups(count, query.members)
    ]
    figures = Figures((card for *_, cards in groups for card in cards), service)
    sections = []
    for number, size, cards in groups:
        sections.append(figures.section(f"Cluster {number}: {counted(size, 'member')}", cards))
        if size > len(cards):
            everyone = link(f"All {size:,} members", f"#cluster/{number}?k={count}")
            sections.append(f"<p>{everyone}</p>")
    notes = [CLUSTERS_KEY]
    if count < query.k:
        notes.append(f"The index has too few items for {query.k} clusters.")
    return gallery(counted(count, "cluster"), notes, *sections)


@router.get("/cluster/{number}")
def cluster(
    number: schemas.PathId, query: Annotated[ClusterPage, Query()], service: ForSurveys
) -> HTMLResponse:
    if number >= query.k:
        raise InputError(f"there is no cluster {number} among {query.k}")

    def read(_: Searcher) -> tuple[int, list[surveys.Member]]:
        grouping = surveys.grouping(service.index, query.k)
        return surveys.members(grouping, number, query.start, _ITEMS_A_PAGE)

    size, members = service.index.read(read)
    cards = [member_card(*member) for member in members]
    return gallery(
        f"Cluster {number}: {counted(size, 'member')}",
        [CLUSTERS_KEY],
        Figures(cards, service).section("", cards),
        pager(f"#cluster/{number}?k={query.k}&", query.start, _ITEMS_A_PAGE, size),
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
