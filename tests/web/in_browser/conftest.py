import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import omsfast
from tests.web.conftest import serving

# These keep Chromium from calling its makers.
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PHONE = {"width": 390, "height": 800}

expect.set_options(timeout=120_000)  # with an empty cache, an answer waits for its kernels


@pytest.fixture(scope="package")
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
        page.set_default_timeout(120_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda note: "Policy" in note.text and faults.append(note.text))
        yield page
    assert faults == []


@pytest.fixture(scope="package")
def collection(tmp_path_factory, crops):
    """30 crops in 5 class folders, with a copy of the first in a sixth."""
    root = tmp_path_factory.mktemp("collection")
    names = [f"{label}/{number:02}.png" for number, label in enumerate(crops.labels)]
    for name, pixels in zip(
        [*names, "zbackup/00.png"], [*crops.images, crops.images[0]], strict=True
    ):
        (root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / "images" / name)
    index = omsfast.Index.create(root / "index")
    index.add(root / "images")
    return index


@pytest.fixture(scope="package")
def site(collection):
    """The address of the collection's page."""
    with serving(collection) as client:
        yield f"{client.base_url}/"


@pytest.fixture
def tiles(tmp_path, textures):
    """Two pages of four tiles. The second begins with the first one's last texture."""
    first, second, third = (textures[f"texture0{number}"] for number in (0, 2, 4))
    pages = [
        Image.fromarray(np.hstack([left[:, :128], right[:, 128:]]))
        for left, right in [(first, second), (second, third)]
    ]
    pages[0].save(tmp_path / "book.tif", save_all=True, append_images=pages[1:])
    index = omsfast.Index.create(tmp_path / "tiles", tile=128)
    index.add(tmp_path / "book.tif")
    return index


def settled(page):
    page.wait_for_selector("main[aria-busy=false]", state="attached")
    return page


def visit(page, address):
    page.goto(address)
    return settled(page)


def hits_on(page):
    return page.locator("section figure")


def ids_on(page):
    texts = hits_on(settled(page)).locator(".id").all_inner_texts()
    return [int(text.removeprefix("id ")) for text in texts]


def ids_of(answers):
    return [hit.id for hit in answers[0]]


def assert_fits(page):
    """Nothing runs off the side, and no text is shrunk."""
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.evaluate("visualViewport.scale") == 1
