import os
import shutil

import pytest
from PIL import Image

from omsfast.errors import InputError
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


def test_a_picture_is_found_by_its_content_or_named(tmp_path, texture):
    for name, format in ("IMG0001", "JPEG"), ("b.jpg_large", "JPEG"), ("c.heic", "PNG"):
        Image.fromarray(texture).save(tmp_path / name, format)
    for name in "d.nef", "e.tif.ovr":
        Image.fromarray(texture).save(tmp_path / name, "TIFF")
    (tmp_path / "IM0002").write_bytes(bytes(128) + b"DICM")
    (tmp_path / "README").write_text("BMW parts, P1 to P6")
    (tmp_path / "gone").symlink_to(tmp_path / "nowhere")
    (tmp_path / ".packed").mkdir()
    (tmp_path / ".packed/a.png").touch()
    for kind in "zip", "gztar":
        shutil.make_archive(tmp_path / "more", kind, tmp_path / ".packed")
    files, faults = found(tmp_path)
    assert files == ["IMG0001", "b.jpg_large", "c.heic"]
    named = [os.path.basename(fault.split(": ")[0]) for fault in faults]
    assert named == ["IM0002", "d.nef", "more.tar.gz", "more.zip"]


@pytest.mark.parametrize("inode", [0, 1])
def test_a_drive_may_give_everything_one_inode(tmp_path, monkeypatch, inode):
    for name in "abc":
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.png").touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    stat = os.stat

    def without_inodes(path, **options):
        status = stat(path, **options)
        return os.stat_result((status.st_mode, inode, *status[2:]))

    monkeypatch.setattr(os, "stat", without_inodes)
    assert found(tmp_path) == (["a.png", "b.png", "c.png"], [])


def test_an_empty_string_is_no_folder(tmp_path):
    with pytest.raises(InputError, match="empty string"):
        found(tmp_path, "")
