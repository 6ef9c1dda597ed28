"""A sheet: sections of cards in an HTML page that needs no other file."""

import functools
import os
from collections.abc import Sequence
from html import escape
from pathlib import Path

from omsfast.errors import InputError, TooLargeError
from omsfast.features.recipe import Recipe
from omsfast.images.picture import Box
from omsfast.report import markup
from omsfast.report.cards import Card
from omsfast.report.thumbnails import Thumbnails
from omsfast.runtime.files import MARK, write_whole

_TURN_SWITCH = '<label><input type="checkbox" id="turn"> Turn hits to match the query</label>'
_SIDE = 160


def write_gallery(
    path: Path,
    title: str,
    sections: Sequence[tuple[str, Sequence[Card]]],
    recipe: Recipe,
    notes: Sequence[str] = (),
) -> None:
    """`notes` are sentences to begin with: a key, and what the sheet leaves out."""
    cards = [card for _, own in sections for card in own]
    figures = _figures(cards, recipe)
    switch = _TURN_SWITCH if any(card.angle is not None for card in cards) else ""
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta name="generator" content="{MARK}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>",
        f"<style>{markup.STYLE_SHEET.read_text('utf-8')}</style>",
        f"<header><h1>{escape(title)}</h1>{switch}</header><main>",
        *map(markup.note, notes),
        *(markup.section(heading, map(figures.__getitem__, own)) for heading, own in sections),
        "" if sections or notes else markup.note("There is nothing to show."),
        "</main></html>",
    ]
    write_whole(path, markup.encoded("\n".join(lines)))


def _figures(cards: Sequence[Card], recipe: Recipe) -> dict[Card, str]:
    captions = markup.Captions(cards, tiled=recipe.tile is not None)
    thumbnails = Thumbnails(recipe, _SIDE)

    def picture(path: str, page: int, box: Sequence[int] | None) -> str:
        url = markup.data_url(thumbnails.of_file(path, page, box))
        return markup.image(url, os.path.basename(path))

    @functools.lru_cache(1)
    def source(path: str, page: int) -> tuple[str, Box]:
        with thumbnails.opened(path, page) as opened:
            whole = Box.whole(opened.shape)
        return picture(path, page, None), whole

    def in_source(card: Card) -> str:
        if card.box is None or not captions.is_part(card):
            return ""
        shown, whole = source(card.path, card.page)
        layers = f'<div class="frame">{shown}{markup.outlines(whole, [card.box])}</div>'
        return f"<details><summary>In its source</summary>{layers}</details>"

    def figure(card: Card) -> str:
        # The name of a row without a box may be a path, but that file was never indexed.
        if card.id is not None and card.box is None:
            cause = "it was added as features"
        elif not os.path.exists(card.path):
            cause = "the file has been moved or deleted"
        else:
            try:
                shown = picture(card.path, card.page, card.box)
                return markup.figure(card, shown, captions.of(card, in_source(card)))
            except (InputError, TooLargeError) as error:
                cause = str(error)
        return markup.figure(card, markup.no_picture(cause), captions.of(card))

    # In order of file, so that one with many tiles is decoded once.
    return {card: figure(card) for card in sorted(set(cards), key=lambda card: card[:2])}
