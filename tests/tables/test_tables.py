import numpy as np
import pytest
from numpy.testing import assert_array_equal

import omsfast
from omsfast.tables.cells import read_csv, write_csv
from omsfast.tables.labels import read_labels
from omsfast.tables.numbers import read_named

NAMES = ["/data/x/a.png", "/data/x/café, 2.png", "/data/y/c.png"]
NUMBERED = [f"/data/{n}.png" for n in range(3)]
CLEAN = 'file,label\na.png,wood\n"café, 2.png",grès\nc.png,wood\n'
SAVED = {
    "clean": CLEAN.encode(),
    "excel utf-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel on windows": CLEAN.encode("cp1252"),
    "unicode text": "file\tlabel\r\na.png\twood\r\ncafé, 2.png\tgrès\r\nc.png\twood\r\n".encode(
        "utf-16"
    ),
    "semicolons": "sep=;\nfile;label\na.png;wood\ncafé, 2.png;grès\nc.png;wood".encode(),
    "no header": CLEAN.partition("\n")[2].encode(),
    "title and gaps": ("My samples,,\n,,\n" + CLEAN.replace("\n", ",\n\n")).encode(),
    "more columns": 'n,Class,path\n1, wood ,x\\a.png\n2,grès,"./x/café, 2.png"\n'.encode()
    + b"3,wood,/data/y/c.png",
    "no suffixes": CLEAN.replace(".png", "").encode(),
    "pandas": ',file,label\n0,a.png,wood\n1,"café, 2.png",grès\n2,c.png,wood'.encode(),
    "a list under a count": "3\na.png wood\ncafé, 2.png grès\nc.png  wood\n".encode(),
    "a master table": (CLEAN.replace("\na.png", "\nz.png,x\na.png") + "file,label\nBy us").encode(),
    "decomposed accents": CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_labels_read_the_same_however_they_are_saved(tmp_path, form):
    (tmp_path / "t.csv").write_bytes(SAVED[form])
    assert read_labels(tmp_path / "t.csv", NAMES) == dict(
        zip(NAMES, ["wood", "grès", "wood"], strict=True)
    )


@pytest.mark.parametrize(
    "text",
    [
        ",file,label\n0,2.png,1\n1,0.png,2\n2,1.png,2",
        ",id,kind\n0,2,1\n1,0,2\n2,1,2",
        "n,x,class\n0,2.png,1\n1,0.png,2\n2,1.png,2",
        "n,file,label\n0,2,1\n1,0,2\n2,1,2",
        "1,2.png\n2,0.png\n2,1.png",
        "2 1\n0 2\n1 2",
        "a,b,c\n/data/2.png,2,1\n/data/0.png,0,2\n/data/1.png,1,2",
    ],
)
def test_numbers_beside_numbered_files_are_not_taken_for_their_names(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read_labels(tmp_path / "t.csv", NUMBERED) == dict(zip(NUMBERED, "221", strict=True))


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("cp1251", "дерево"), ("cp1251", "да"), ("gbk", "木材"), ("gbk", "猫狗"), ("cp932", "ねこ")],
)
def test_other_code_pages_must_be_named(tmp_path, encoding, label):
    (tmp_path / "t.csv").write_text("0.png,wood\n" * 500 + f"1.png,{label}", encoding=encoding)
    with pytest.raises(omsfast.InputError, match="--encoding"):
        read_labels(tmp_path / "t.csv", NUMBERED, False)
    assert read_labels(tmp_path / "t.csv", NUMBERED, False, encoding)[NUMBERED[1]] == label


def test_a_name_that_is_not_utf8_spoils_no_other(tmp_path):
    labels = {"/data/café.png": "grès", "/data/caf\udce9.png": "wood"}
    write_csv(tmp_path / "ours.csv", labels.items())
    assert read_labels(tmp_path / "ours.csv", [*labels]) == labels
    (tmp_path / "raw.csv").write_bytes("café.png,grès\n".encode() + b"caf\xe9.png,wood")
    with pytest.raises(omsfast.InputError, match="--encoding"):
        read_labels(tmp_path / "raw.csv", [*labels])
    assert read_labels(tmp_path / "raw.csv", [*labels], encoding="utf-8") == labels


@pytest.mark.parametrize("delimiter", ",; \t")
def test_a_wide_matrix(tmp_path, delimiter):
    values = np.random.default_rng(0).random((2, 9000))
    rows = [[name, *map(str, row)] for name, row in zip("ab", values, strict=True)]
    (tmp_path / "t.csv").write_text("\n".join(map(delimiter.join, rows)))
    assert_array_equal(read_named(tmp_path / "t.csv", matrix=False).values, values)


def test_labels_that_look_alike_are_one_class(tmp_path):
    labels = "grès fin", "grès\N{NO-BREAK SPACE}fin", "gre\N{COMBINING GRAVE ACCENT}s  fin"
    write_csv(tmp_path / "t.csv", zip(NAMES, labels, strict=True))
    assert set(read_labels(tmp_path / "t.csv", NAMES).values()) == {"grès fin"}


@pytest.mark.parametrize(
    ("text", "names", "message"),
    [
        (CLEAN, ["/data/z.png"], "no row of .* names one of the images"),
        (",file,label\n0,x.png,a\n1,y.png,b", NUMBERED, "no row of .* names one of the images"),
        (",label\n0,a\n1,b", NUMBERED, "head it 'file'"),
        ("n,id,label\n0,2,a\n1,0,b\n2,9,c", NUMBERED, "several columns"),
        ("0.png,1.png,a\n1.png,0.png,b", NUMBERED, "several columns"),
        (CLEAN.replace("wood", '"wood'), NAMES, "check its quotes"),
        (CLEAN + "a.png,stone", NAMES, "but was 'wood' before"),
        (CLEAN, [*NAMES, "/data/y/a.png"], "could be /data/x/a.png or /data/y/a.png"),
        (CLEAN, [*NAMES, "/data/e.png"], "no label for /data/e.png"),
        ("a.png,wood,old", NAMES, "one column of labels"),
        ("", NAMES, "is empty"),
    ],
)
def test_mismatched_labels_are_errors(tmp_path, text, names, message):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    with pytest.raises(omsfast.InputError, match=message):
        read_labels(tmp_path / "t.csv", names)


@pytest.mark.parametrize(
    "text",
    [
        "name,f,g\na,1.5,-2\nb,0,1e3",
        "a;1,5;\N{MINUS SIGN}2\nb;0;1E+03",
        ",0,1\na,1.5,-2\nb,0,1000",
        "name,0,1\na,1.5,-2\nb,0,1000",
        ",file,f,g\n0,a,1.5,-2\n1,b,0,1000",
        "2\na 1.5 -2\nb 0 1000",
        "f,g,name\n1.5,-2,a\n0,1000,b",
        ",0,1,name\n0,1.5,-2,a\n1,0,1000,b",
        "My features\n,f,g,name\n0,1.5,-2,a\n1,0,1000,b",
    ],
)
def test_numbers_read_the_same_however_they_are_saved(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    table = read_named(tmp_path / "t.csv", matrix=False)
    assert table.rows == ["a", "b"]
    assert_array_equal(table.values, [[1.5, -2], [0, 1000]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;1,234;5", "ambiguous"),
        ("a,1,2\nb,,2", "line 2: '' is not"),
        (",id,f\n0,2,0.5\n1,0,0.7", "numbers its rows"),
        ("n,file,f\n0,2,0.5\n1,0,0.7", "numbers its rows"),
        ("index,id,f\n0,2,0.5\n1,0,0.7", "numbers its rows"),
        ("a,1,nan", "NaN"),
        (",2,a\n0.5,3,b", "line 1: '' is not"),
    ],
)
def test_doubtful_numbers_are_errors(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(omsfast.InputError, match=message):
        read_named(tmp_path / "t.csv", matrix=False)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.savez(tmp_path / "t.npz", features=np.ones((1, 2)), names=np.array(["a"], object))
    with pytest.raises(omsfast.InputError, match="plain arrays"):
        read_named(tmp_path / "t.npz", matrix=False)


def test_formulas_are_written_as_text_and_read_back(tmp_path):
    cells = ["=1+1", "-a", "'=b", "it's"]
    write_csv(tmp_path / "t.csv", [[*cells, -1]])
    assert (tmp_path / "t.csv").read_text().strip() == "'=1+1,'-a,''=b,it's,-1"
    assert read_csv(tmp_path / "t.csv")[0].cells == [*cells, "-1"]
