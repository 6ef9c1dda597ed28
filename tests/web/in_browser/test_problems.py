import io
import os

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.web.conftest import serving
from tests.web.in_browser.conftest import hits_on, ids_on, settled, visit


def test_a_mistake_is_explained_and_the_results_stay(page, site, collection):
    least = collection.settings.recipe.least_side
    shown = ids_on(visit(page, f"{site}#item/0"))
    tiny = io.BytesIO()
    Image.new("L", (20, 20)).save(tiny, "PNG")
    for content, message in [
        (bytes(300_000), "a.json has 0.3 MB, and the limit is 0.2 MB. Shrink or crop it"),
        (b"", "a.json is empty. Choose another file."),
        (tiny.getvalue(), f"a.json: 20x20 is too small: a query needs {least} pixels a side"),
        (b"{}", "a.json: not a PNG"),
    ]:
        upload = {"name": "a.json", "mimeType": "application/json", "buffer": content}
        page.set_input_files("#file", upload)
        expect(page.get_by_role("alert")).to_contain_text(message)
    for label, text, message in [
        ("Hits", "", "Hits must be a whole number from 1 to 1000."),
        ("Region", "1,2", "Region must be four whole numbers"),
        ("Region", "90,0,50,50", "is not within 96x96 pixels"),
        ("Label", "wool", "No row of the index has the label 'wool'."),
    ]:
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(message)
    assert ids_on(page) == shown
    assert page.url == f"{site}#item/0"
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_moved_file_and_a_stopped_server_are_explained(page, index):
    os.remove(index.item(1).path)
    with serving(index) as client:
        shown = ids_on(visit(page, f"{client.base_url}/#item/0"))
        moved = hits_on(page).filter(has_text="01.png")
        expect(moved).to_contain_text("the file has been moved")
    hits_on(page).first.locator("a").click()
    expect(page.get_by_role("alert")).to_contain_text("Start omsfast serve again")
    assert ids_on(page) == shown


def test_a_12_bit_scan_is_visible(page, client, index, texture, tmp_path):
    Image.fromarray(texture.astype(np.uint16) * 16).save(tmp_path / "scan.png")
    index.add(tmp_path / "scan.png")
    image = visit(page, f"{client.base_url}/#item/30").locator(".query img")
    expect(image).to_have_js_property("complete", True)
    assert np.asarray(Image.open(io.BytesIO(image.screenshot())).convert("L")).std() > 30
    assert 100 < np.median(Image.open(io.BytesIO(image.screenshot())).convert("L")) < 200


def test_users_text_stays_text(page, client, index, texture, tmp_path):
    text = '"><img src=x onerror=alert(1)>'
    path = tmp_path / text / f"{text}.png"
    path.parent.mkdir()
    Image.fromarray(texture).save(path)
    index.add(path)
    visit(page, str(client.base_url)).set_input_files("#file", path)
    expect(page).to_have_title(f"Hits for {path.name} - omsfast")
    expect(hits_on(page).first.locator(".name")).to_have_text(path.name)
    expect(page.locator("img")).to_have_count(21)
    hits_on(page).first.get_by_role("button", name="View").click()
    expect(page.get_by_role("dialog")).to_contain_text(str(path))
    expect(page.locator("dialog img")).to_have_count(2)
    page.get_by_role("button", name="Only this label").click()
    assert ids_on(page) == [30]
    expect(page.get_by_label("Label")).to_have_value(text)
    page.reload()
    expect(settled(page).locator("main b")).to_have_text(path.name)
