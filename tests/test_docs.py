"""The examples in the manual and the docstrings run as written."""

import doctest
import re
import shlex
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import omsfast
from omsfast import plots
from omsfast.cli import main
from tests.helpers import ROOT

EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            result = CliRunner().invoke(main, shlex.split(line.removeprefix("$ omsfast ")))
            assert result.exit_code == 0, result.output
    if page.name == "README.md":
        assert names["angle"] == pytest.approx(30, abs=3)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


PUBLIC = {name: getattr(omsfast, name) for name in omsfast.__all__}
PUBLIC |= {name: getattr(plots, name) for name in plots.__all__}


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in PUBLIC[name].__doc__])
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {"np": np, "omsfast": omsfast}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example).failed == 0


def test_the_manual_mentions_every_public_name():
    manual = " ".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in PUBLIC if not re.search(rf"[`.]{name}\b", manual)] == []
