import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

import omsfast
from tests.helpers import ROOT
from tests.web.conftest import serving
from tests.web.in_browser.conftest import hits_on, visit

DROP = """data => {
    const bytes = Uint8Array.from(atob(data), letter => letter.charCodeAt(0));
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([bytes], "query.png"));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@pytest.fixture
def bricks(tmp_path):
    """A query, and an index of copies of it. Two are right but for a half turn."""
    with Image.open(ROOT / "data/samples/brick.png") as brick:
        # The shear leaves the wall no mirror symmetry.
        wall = brick.transform(brick.size, Image.Transform.AFFINE, (0.7, 0.3, 0, 0, 1, 0))
    middle = [round(side * share) for share in (0.2, 0.8) for side in wall.size]
    wall.crop(middle).save(tmp_path / "query.png")
    (tmp_path / "copies").mkdir()
    for name, source in ("plain", wall), ("mirrored", ImageOps.mirror(wall)):
        for angle in 33.75, 112.5, 236.25:
            turned = source.rotate(angle, Image.Resampling.BICUBIC)
            turned.crop(middle).save(tmp_path / f"copies/{name} {angle}.png")
    index = omsfast.Index.create(tmp_path / "bricks")
    index.add(tmp_path / "copies")
    return index


def on_screen(card):
    """The middle of a card's image."""
    card.page.wait_for_function("() => [...document.images].every(image => image.complete)")
    shot = Image.open(io.BytesIO(card.locator(".frame").screenshot()))
    return np.asarray(shot.convert("L").resize((64, 64)))[14:50, 14:50].ravel()


def assert_hits_can_be_lined_up(page):
    cards = page.locator("figure")
    expect(cards.filter(has_text="mirrored, ")).to_have_count(3)
    query, hits = on_screen(cards.first), cards.all()[1:]

    def lined_up():
        return [np.corrcoef(query, on_screen(hit))[0, 1] > 0.8 for hit in hits]

    assert lined_up() == [False] * 6
    page.get_by_label("Turn hits").check()
    past_half = ["236.25" in hit.inner_text() for hit in hits]
    assert lined_up() == [not past for past in past_half]
    for hit in cards.filter(has_text="236.25").all():
        hit.get_by_label("180°").check()
    assert lined_up() == [True] * 6


def test_a_dropped_image_finds_hits_that_turn_to_match_it(page, bricks, tmp_path):
    with serving(bricks) as client:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        visit(page, str(client.base_url))
        page.evaluate(DROP, base64.b64encode((tmp_path / "query.png").read_bytes()).decode())
        page.get_by_label("Mirror images").check()
        assert_hits_can_be_lined_up(page)
        assert all(url.startswith((str(client.base_url), "data:")) for url in requested)


def test_a_sheet_turns_its_hits_too(page, bricks, run, tmp_path):
    run("search", bricks.path, "query.png", "--mirror", "--html", "sheet.html")
    page.goto((tmp_path / "sheet.html").as_uri())
    assert_hits_can_be_lined_up(page)


def test_photos_stay_upright_and_their_parts_have_plain_names(page, photos):
    with serving(photos) as client:
        visit(page, f"{client.base_url}/#item/0?turn=on")
        expect(page.get_by_label("Turn hits")).to_be_hidden()
        for image in hits_on(page).locator("img").all()[:8]:
            expect(image).to_have_css("transform", "none")
        expect(page.locator("main")).not_to_contain_text("°")
        hits_on(page).first.get_by_text("Parts").click()
        expect(hits_on(page).first.get_by_text("fine detail")).to_be_visible()
        expect(page.locator(".note")).to_contain_text("The parts add up to the distance.")
