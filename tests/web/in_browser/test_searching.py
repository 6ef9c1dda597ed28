import re

import pytest
from playwright.sync_api import expect

from tests.web.conftest import serving
from tests.web.in_browser.conftest import hits_on, ids_of, ids_on, settled, visit


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    settled(page)


def drag(page, layer, start, end):
    """Between two points, given as shares of a square layer."""
    area = layer.bounding_box()
    side = min(area["width"], area["height"])
    left = area["x"] + (area["width"] - side) / 2
    page.mouse.move(left + side * start, area["y"] + side * start)
    page.mouse.down()
    page.mouse.move(left + side * end, area["y"] + side * end, steps=2)
    page.mouse.up()
    page.wait_for_url(re.compile("box="))
    return [int(number) for number in page.get_by_label("Region").input_value().split(",")]


def test_options_survive_a_reload_and_back_restores_them_with_the_scroll(page, site, collection):
    visit(page, f"{site}#item/3")
    enter(page, "Hits", "25")
    page.get_by_label("Mirror").check()
    expected = ids_of(collection.search_stored(3, 25, mirror=True))
    assert ids_on(page) == expected
    last = hits_on(page).last.locator("a")
    last.scroll_into_view_if_needed()
    scroll = page.evaluate("scrollY")
    assert scroll > 500

    page.reload()
    assert ids_on(page) == expected
    assert page.evaluate("scrollY") == scroll
    expect(page.get_by_label("Mirror")).to_be_checked()
    expect(page).to_have_title("Hits for 03.png - omsfast")

    last.click()
    assert ids_on(page) == ids_of(collection.search_stored(expected[-1], 25, mirror=True))
    assert page.evaluate("scrollY") == 0
    enter(page, "Hits", "5")
    page.go_back()
    expect(hits_on(page)).to_have_count(25)
    page.go_back()
    expect(page).to_have_title("Hits for 03.png - omsfast")
    assert ids_on(page) == expected
    assert page.evaluate("scrollY") == scroll
    expect(page.get_by_label("Hits", exact=True)).to_have_value("25")


def test_a_slow_click_after_typing_is_not_lost(page, site, collection):
    second = ids_on(visit(page, f"{site}#item/3"))[1]
    page.get_by_label("Hits", exact=True).fill("7")
    hits_on(page).nth(1).locator("a").hover()
    with page.expect_request_finished(lambda request: "k=7" in request.url):
        page.mouse.down()
    page.mouse.up()
    page.wait_for_url(f"{site}#item/{second}?k=7")
    assert ids_on(page) == ids_of(collection.search_stored(second, 7))


def test_a_reload_asks_for_an_upload_again(page, site, collection):
    path = collection.item(7).path
    visit(page, site).set_input_files("#file", path)
    enter(page, "Hits", "4")
    expected = ids_of(collection.search(path, 4))
    assert ids_on(page) == expected
    page.reload()
    expect(page.locator("main")).to_contain_text("Choose 07.png again")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose the image").click()
    chooser.value.set_files(path)
    expect(page).to_have_title("Hits for 07.png - omsfast")
    assert ids_on(page) == expected


def test_cards_tell_copies_apart_in_text_that_can_be_selected(page, site):
    visit(page, f"{site}#item/0")
    copy = hits_on(page).first
    expect(page.locator(".query small")).to_have_text(
        ["00.png", "in …/images/texture00", "label texture00", "id 0"]
    )
    expect(copy.locator("small")).to_have_text(
        ["00.png", "in …/images/zbackup", "label zbackup", "id 30"]
    )
    copy.locator(".label").click(click_count=3)
    assert page.evaluate("String(getSelection())").strip() == "label zbackup"
    expect(page.locator(".note")).to_contain_text("A smaller distance is a closer match.")


def test_filters_by_label_and_folder(page, site):
    visit(page, f"{site}#item/0")
    enter(page, "Label", "texture02")
    assert sorted(ids_on(page)) == [*range(12, 18)]
    enter(page, "Label", "")
    enter(page, "Folder", "…/images/texture01")
    assert sorted(ids_on(page)) == [*range(6, 12)]
    page.reload()
    assert sorted(ids_on(page)) == [*range(6, 12)]
    expect(page.locator("#labels option")).to_have_count(6)


def test_like_and_unlike(page, site, collection):
    shown = ids_on(visit(page, f"{site}#item/0"))
    liked, unliked = shown[10], shown[1]
    page.locator(f"section [name=like][value='{liked}']").click()
    settled(page).locator(f"section [name=unlike][value='{unliked}']").click()
    expected = ids_of(collection.search_stored(0, 20, like=[liked], unlike=[unliked]))
    assert ids_on(page) == expected
    page.reload()
    assert ids_on(page) == expected
    for vote in f"Liked: id {liked}", f"Unliked: id {unliked}":
        settled(page).get_by_role("button", name=vote, exact=True).click()
    assert ids_on(page) == shown


@pytest.mark.parametrize("uploaded", [False, True])
def test_a_dragged_region_is_the_query(page, site, collection, uploaded):
    path = collection.item(9).path
    visit(page, f"{site}#item/9")
    if uploaded:
        page.set_input_files("#file", path)
    whole = ids_on(page)
    box = drag(page, page.locator(".query svg"), 0.25, 1.2)
    assert box == pytest.approx([24, 24, 72, 72], abs=1)
    assert ids_on(page) == ids_of(collection.search(path, 20, box=box))
    expect(page.locator(".query rect")).to_have_attribute("x", str(box[0]))
    page.get_by_role("button", name="Clear the region").click()
    assert ids_on(page) == whole


def test_a_tile_is_named_and_shown_in_its_source_with_a_map(page, tiles):
    with serving(tiles) as client:
        visit(page, f"{client.base_url}/#item/1")
        places = hits_on(page).locator(".place").all_inner_texts()
        assert len(set(places)) == 7
        wanted = hits_on(page).filter(has_text="page 1, 128x128 at 0,128")
        wanted.get_by_role("button", name="View").click()
        closeup = page.get_by_role("dialog")
        for _ in range(2):
            expect(page).to_have_title("book.tif - omsfast")
            outline, best = closeup.locator("rect").all()
            assert [outline.get_attribute(name) for name in "xy"] == ["0", "128"]
            assert int(best.get_attribute("x")) + int(best.get_attribute("width")) <= 128
            page.reload()
        settled(page).go_back()
        expect(closeup).to_be_hidden()

        page.get_by_label("One hit an image").check()
        expect(page.locator("main")).to_contain_text("No other item fits this search.")
        page.get_by_label("One hit an image").uncheck()
        settled(page).locator("[name=open][value='6']").click()
        box = drag(page, closeup.locator(".draggable"), 0.55, 0.95)
        assert ids_on(page) == ids_of(tiles.search(tiles.item(6).path, 20, box=box, page=1))


def test_the_keyboard_does_it_all_with_a_visible_focus(page, site):
    def tab_to(target):
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail("Tab does not reach it")

    visit(page, site)
    tab_to(hits_on(page).nth(1).locator("a"))
    expect(hits_on(page).nth(1)).to_have_css("outline-style", "solid")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Hits for 01.png")
    expect(page.locator("h1")).to_be_focused()

    first = ids_on(page)[0]
    like, view = (page.locator(f"section [name={n}][value='{first}']") for n in ("like", "open"))
    tab_to(like)
    page.keyboard.press("Space")
    expect(like).to_have_attribute("aria-pressed", "true")
    expect(like).to_be_focused()
    expect(like).to_have_css("outline-style", "solid")
    tab_to(view)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Close")).to_be_focused()
    page.keyboard.press("Escape")
    expect(view).to_be_focused()
    page.wait_for_url(f"{site}#item/1?like={first}")
