import subprocess
import sys

import pytest

from omsfast.runtime import cache
from omsfast.runtime.processors import PORTABLE_LEVELS, levels_within


def program(*arguments):
    command = [sys.executable, "-m", "omsfast", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("preset", [[], ["--preset", "photo"]], ids=["default", "photo"])
def test_later_commands_compile_nothing(run, folder, preset):
    assert str(cache.writable_folder()) in run("compile", *preset).stdout
    for command in (
        ["index", folder, "-o", "index", *preset],
        ["search", "index", folder / "texture00/00.png"],
        ["cluster", "index", "-k", 5],
    ):
        done = program(*command)
        assert (done.returncode, "Compiling" in done.stderr) == (0, False)


def test_a_cache_that_cannot_be_written_is_an_error(run, monkeypatch):
    monkeypatch.setattr(cache, "_FOLDERS", [])
    assert "NUMBA_CACHE_DIR" in run("compile", status=1).stderr


def test_a_processor_takes_only_the_levels_that_it_can_run():
    haswell = PORTABLE_LEVELS["x86-64-v3"] + ",-avx512f,+sse2"
    assert [*dict(levels_within(haswell))] == ["x86-64-v3", "x86-64-v2", "generic"]
    assert [*dict(levels_within("+neon"))] == ["generic"]


def test_the_programs_quick_exit_keeps_its_output_and_status():
    assert program("--version").stdout.startswith("omsfast, version")
    failed, misused = program("info", __file__), program("search")
    assert (failed.returncode, misused.returncode) == (1, 2)
    assert "Usage" in misused.stderr
