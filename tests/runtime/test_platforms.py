"""What other systems do, played by mocks."""

import errno
import os
import stat
import sys
from types import SimpleNamespace

import pytest

from omsfast.runtime import files
from tests.helpers import ROOT, python


def failing(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


def test_windows_waits_for_a_reader_but_not_for_ever(tmp_path, monkeypatch):
    answers = [failing(errno.EACCES)] * 3 + [os.replace]
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "replace", lambda *paths: answers.pop(0)(*paths))
    files.write_whole(tmp_path / "manifest", b"old")
    monkeypatch.setattr(os, "replace", failing(errno.EACCES))
    monkeypatch.setattr(files, "_READER_SECONDS", 0.05)
    with pytest.raises(PermissionError, match="manifest"):
        files.write_whole(tmp_path / "manifest", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_folder_need_not_offer_fsync_but_a_fault_is_reported(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            failing(code)()

    monkeypatch.setattr(os, "fsync", fsync)
    code = errno.EINVAL
    files.write_whole(tmp_path / "file", b"kept")
    assert (tmp_path / "file").read_bytes() == b"kept"
    code = errno.EIO
    with pytest.raises(OSError, match="Input/output error"):
        files.write_whole(tmp_path / "file", b"unsure")


def test_macos_flushes_the_drives_own_cache_where_it_can(tmp_path, monkeypatch):
    requests = []
    fcntl = SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda _, request: requests.append(request))
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "fcntl", fcntl)
    files.write_whole(tmp_path / "file", b"local")
    assert requests == [51, 51]  # the file, then its folder
    fcntl.fcntl = failing(errno.ENOTSUP)
    files.write_whole(tmp_path / "file", b"shared")
    assert (tmp_path / "file").read_bytes() == b"shared"


def test_plots_name_their_extra(tmp_path):
    code = """
        import pydoc, sys
        sys.modules["matplotlib"] = None
        import omsfast
        from click.testing import CliRunner
        from omsfast.cli import main
        pydoc.render_doc(omsfast)
        print(CliRunner().invoke(main, ["evaluate", *sys.argv[1:]]).output, end="")
        try:
            omsfast.plots
        except ImportError as error:
            print("Error:", error)
    """
    first, second = python(code, ROOT / "data", "--plot", tmp_path / "a.png").splitlines()
    assert first == second
    assert 'pip install ".[plots]"' in first
