"""What every command promises about the files that it reads and writes."""

import errno
import json
import os
import shutil
from pathlib import Path

import click
import pytest

import omsfast
from omsfast.runtime.files import replacing

QUERY = "images/texture00/00.png"


@pytest.mark.usefixtures("indexed")
def test_outputs_that_clash_or_contradict_their_suffix_are_refused(run):
    shutil.copy(QUERY, "query")
    os.link("query", "same.html")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for command, message in [
        ("cluster index -k 2 -o c.json --html c.json", "must end in .html"),
        ("cluster index -k 2 --json -o c.csv", "must end in .json"),
        ("cluster index -k 2 -o index/manifest.json", "a folder that this command reads"),
        (f"search index {QUERY} --html h.png", "must end in .html"),
        ("search index query --html same.html", "named twice"),
        (f"segment {QUERY} -o a.png --picture images/../a.png", "named twice"),
        (f"segment {QUERY} -o {QUERY}", "named twice"),
        (f"evaluate images --plot {QUERY}", "a folder that this command reads"),
    ]:
        assert message in run(*command.split(), "--overwrite", status=2).stderr
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.usefixtures("indexed")
@pytest.mark.parametrize("command", [f"search index {QUERY}", "cluster index -k 2 --json"])
def test_the_page_is_written_even_if_the_pipe_closes(run, monkeypatch, command):
    def closed(*_, **__):
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    monkeypatch.setattr(click, "echo", closed)
    run(*command.split(), "--html", "page.html", status=1)
    assert "</html>" in Path("page.html").read_text()


@pytest.mark.usefixtures("indexed")
@pytest.mark.parametrize("command", ["distances", "export"])
def test_an_earlier_list_of_columns_does_not_outlive_its_matrix(run, command):
    run("distances", "index", "index", "-o", "d.npy")
    assert Path("d.columns.csv").exists()
    run(command, "index", "-o", "d.npy", "--overwrite")
    assert sorted(path.name for path in Path().glob("d.*")) == ["d.names.csv", "d.npy"]


@pytest.mark.usefixtures("indexed")
@pytest.mark.parametrize("command", ["search", "classify"])
def test_a_folder_stands_for_its_images(run, command):
    lines = run(command, "index", "images/texture01", "-k", 1, "--json").stdout.splitlines()
    answers = {Path(each["query"]).name: each["label"] for each in map(json.loads, lines)}
    assert answers == {f"{n:02}.png": "texture01" for n in range(6, 12)}
    Path("empty").mkdir()
    assert "holds no images" in run(command, "index", "empty", status=1).stderr


def test_a_master_table_in_another_code_page(run, folder):
    Path("t.csv").write_text("".join(f"{n:02}.png;дуб\n" for n in range(32)), encoding="cp1251")
    command = "index", folder, "-o", "index", "--labels", "t.csv"
    assert "--encoding" in run(*command, status=1).stderr
    assert "2 rows of t.csv matched nothing" in run(*command, "--encoding", "cp1251").stderr
    assert {item.label for item in omsfast.Index.open("index").table()[0]} == {"дуб"}


@pytest.mark.usefixtures("indexed")
def test_attach_takes_a_master_table_as_pandas_writes_it(run):
    rows = (f"{n},{31 - n:02}.png,{31 - n},1\n" for n in range(32))
    Path("v.csv").write_text(",file,x,y\n" + "".join(rows))
    assert "2 rows of v.csv matched nothing" in run("attach", "index", "own", "v.csv").stderr
    vectors = omsfast.Index.open("index").table(normalised=False)[1]["own"]
    assert vectors[:, 0].tolist() == [*range(30)]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), OSError("1 written")])
def test_a_failed_write_names_its_file_and_a_remedy(tmp_path, error):
    def write():
        with replacing(tmp_path / "out.npy") as partial:
            partial.write_bytes(b"a part")
            raise error

    with pytest.raises(OSError, match=r"free some space.*out\.npy"):
        write()
    assert not [*tmp_path.iterdir()]
