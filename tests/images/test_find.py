import os

from omsfast.images.find import File, find_images


def found(*sources):
    results = list(find_images(map(str, sources)))
    files = [os.path.basename(result.path) for result in results if isinstance(result, File)]
    return files, [str(result) for result in results if not isinstance(result, File)]


def test_a_messy_folder(tmp_path):
    for name in (
        "b.JPG",
        "a.png",
        "sub/c.TiFf",
        "notes.txt",
        "._b.JPG",
        ".cache/d.png",
        "__MACOSX/e.png",
        "f.heic",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to(tmp_path / "sub")
    (tmp_path / "dangling.png").symlink_to(tmp_path / "gone.png")
    os.mkfifo(tmp_path / "pipe.png")
    files, faults = found(tmp_path, tmp_path / "sub", tmp_path / "a.png", tmp_path / "._b.JPG")
    assert files == ["a.png", "b.JPG", "c.TiFf"]
    causes = [
        "no such file or directory",
        "this format is not supported; convert it to PNG or TIFF",
        "not a regular file",
    ]
    assert [fault.split(": ")[1] for fault in faults] == causes


def test_patterns_and_names_that_look_like_them(tmp_path):
    (tmp_path / "x").mkdir()
    for name in "x/a.png", "b[1].png", "b1.png", "c.txt":
        (tmp_path / name).touch()
    assert found(tmp_path / "**" / "*")[0] == ["b1.png", "b[1].png", "a.png"]
    assert found(tmp_path / "b[1].png")[0] == ["b[1].png"]
    assert "no file matches" in found(tmp_path / "*.gif")[1][0]


def test_an_unreadable_folder_is_named(tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    (tmp_path / "z.png").touch()
    scandir = os.scandir

    def refusing(path):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)  # permissions do not bind root
    assert found(tmp_path) == (["z.png"], [f"{tmp_path}/locked: permission denied"])
