"""The page in headless Chromium. pytest collects this file only when it is named."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

import omsfast
from tests.helpers import ROOT
from tests.web.conftest import serving

# These keep Chromium from calling its makers.
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DROP = """data => {
    const bytes = Uint8Array.from(atob(data), letter => letter.charCodeAt(0));
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([bytes], "query.png"));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


expect.set_options(timeout=120_000)  # with an empty cache, an answer waits for its kernels


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    assert executable, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@pytest.fixture
def page(browser):
    """Fails if a script does, or if the content security policy had to stop anything."""
    faults = []
    with browser.new_context(reduced_motion="reduce") as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda note: "Policy" in note.text and faults.append(note.text))
        yield page
    assert faults == []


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
    expect(cards.filter(has_text=", mirrored")).to_have_count(3)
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
        page.goto(str(client.base_url))
        page.evaluate(DROP, base64.b64encode((tmp_path / "query.png").read_bytes()).decode())
        page.get_by_label("Mirror images").check()
        assert_hits_can_be_lined_up(page)
        assert all(url.startswith((str(client.base_url), "data:")) for url in requested)


def test_a_sheet_turns_its_hits_too(page, bricks, run, tmp_path):
    run("search", bricks.path, "query.png", "--mirror", "--html", "sheet.html")
    page.goto((tmp_path / "sheet.html").as_uri())
    assert_hits_can_be_lined_up(page)


def test_clicks_lead_from_clusters_to_hits_and_back(page, client):
    page.goto(str(client.base_url))
    expect(page.locator("figure")).to_have_count(28)
    page.get_by_text("Browse clusters").click()
    expect(page.get_by_label("Turn hits")).to_be_hidden()
    page.get_by_label("Clusters").fill("5")
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text([f"Cluster {n}: 6 members" for n in range(5)])
    cluster = page.locator("section").first.locator("small").all_inner_texts()
    page.locator("figure a").first.click()
    expect(page.locator("figure")).to_have_count(21)
    assert set(page.locator("small").all_inner_texts()[:6]) == set(cluster)
    page.locator("figure a").nth(1).click()
    expect(page.locator("small").first).not_to_have_text(cluster[0])
    page.go_back()
    expect(page.locator("small").first).to_have_text(cluster[0])


def test_names_and_causes_stay_text(page, client, index, texture, tmp_path):
    path = tmp_path / '"><img src=x onerror=alert(1)>.png'
    Image.fromarray(texture).save(path)
    index.add(path)
    page.goto(str(client.base_url))
    page.set_input_files("#file", path)
    expect(page.locator("small").nth(1)).to_have_text(path.name)
    expect(page.locator("img")).to_have_count(21)
    for content, cause in (b"{}", "the upload: not a PNG"), (bytes(300_000), "Too Large"):
        upload = {"name": "a.json", "mimeType": "application/json", "buffer": content}
        page.set_input_files("#file", upload)
        expect(page.get_by_role("alert")).to_contain_text(cause)
