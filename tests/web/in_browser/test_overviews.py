import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import omsfast
from omsfast.web.page import overviews
from tests.helpers import ROOT
from tests.web.conftest import serving
from tests.web.in_browser.conftest import PHONE, assert_fits, hits_on, ids_on, settled, visit


def test_clicks_lead_from_clusters_to_hits_and_back(page, client):
    visit(page, str(client.base_url))
    expect(page.locator("figure")).to_have_count(28)
    page.get_by_role("link", name="Clusters").click()
    expect(settled(page).get_by_label("Turn hits")).to_be_hidden()
    page.get_by_label("Clusters").fill("5")
    page.keyboard.press("Enter")
    expect(page.locator("main h2")).to_have_text([f"Cluster {n}: 6 members" for n in range(5)])
    expect(page).to_have_title("5 clusters - omsfast")
    first, *others = ids_on(page)[:6]
    page.locator("figure a").first.click()
    assert set(ids_on(page)[:5]) == set(others)
    expect(page.locator("figure")).to_have_count(21)
    hits_on(page).first.locator("a").click()
    expect(page.locator(".query .id")).not_to_have_text(f"id {first}")
    page.go_back()
    expect(page.locator(".query .id")).to_have_text(f"id {first}")
    page.go_back()
    expect(page.get_by_label("Clusters")).to_have_value("5")


def test_three_items_have_clusters(page, tmp_path):
    index = omsfast.Index.create(tmp_path / "samples")
    index.add(ROOT / "data/samples")
    with serving(index) as client:
        assert sorted(ids_on(visit(page, f"{client.base_url}/#clusters"))) == [0, 1, 2]
        page.get_by_label("Clusters").fill("8")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("3 clusters")


def test_every_member_of_a_cluster_can_be_reached(page, site, monkeypatch):
    monkeypatch.setattr(overviews, "_ITEMS_A_PAGE", 20)
    typical = ids_on(visit(page, f"{site}#clusters?k=1"))
    page.get_by_role("link", name="All 31 members").click()
    members = ids_on(page)
    assert members[:14] == typical
    page.get_by_role("link", name="Next").click()
    settled(page).reload()
    assert sorted(members + ids_on(page)) == [*range(31)]
    expect(page.locator(".pager")).to_have_text("Previous 21 to 31 of 31")


def test_duplicates_have_a_tab(page, site, monkeypatch):
    visit(page, site).get_by_role("link", name="Duplicates").click()
    assert ids_on(page) == [0, 30]
    expect(page).to_have_title("Duplicates - omsfast")
    expect(page.locator("[aria-current]")).to_have_text("Duplicates")
    monkeypatch.setattr(overviews, "_SHOWN_COPIES", 1)
    page.reload()
    page.get_by_role("link", name="All 2 copies").click()
    assert ids_on(page) == [0, 30]


def test_outliers_have_a_tab(page, client, index, tmp_path):
    Image.fromarray(np.kron(np.eye(8), np.ones((12, 12))) > 0).save(tmp_path / "odd.png")
    index.add(tmp_path / "odd.png")
    visit(page, str(client.base_url)).get_by_role("link", name="Outliers").click()
    expected = [outlier.id for outlier in index.outliers(k=None)]
    assert ids_on(page) == expected
    expect(hits_on(page).first).to_contain_text("unusualodd.png")
    page.reload()
    assert ids_on(page) == expected
    expect(page).to_have_title("Outliers - omsfast")


@pytest.fixture
def phone(browser):
    with browser.new_context(viewport=PHONE, is_mobile=True, has_touch=True) as context:
        yield context.new_page()


def test_every_view_fits_a_phone(phone, site):
    for view in "sample", "clusters", "duplicates", "outliers", "item/0":
        phone.goto("about:blank")
        assert_fits(visit(phone, f"{site}#{view}"))
    hits_on(phone).first.get_by_role("button", name="View").tap()
    expect(phone.get_by_role("dialog")).to_be_visible()
    assert phone.get_by_role("dialog").evaluate("each => each.scrollWidth <= each.clientWidth")


def test_a_sheet_fits_a_phone_and_outlines_tiles(phone, tiles, run, tmp_path):
    run("search", tiles.path, "--id", 1, "--html", "sheet.html")
    phone.goto((tmp_path / "sheet.html").as_uri())
    assert_fits(phone)
    card = hits_on(phone).filter(has_text="page 1, 128x128 at 0,128")
    card.get_by_text("In its source").tap()
    frame, outline = (card.locator(name).bounding_box() for name in ("details img", "rect"))
    assert outline["y"] - frame["y"] == pytest.approx(frame["height"] / 2, abs=4)
