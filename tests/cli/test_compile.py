import subprocess
import sys

import numpy as np
import psutil
import pytest

import omsfast
from omsfast.cli import head_start
from omsfast.clustering import alignment
from omsfast.features.photo import textures
from omsfast.features.surface import pooling
from omsfast.runtime import cache
from omsfast.runtime.blocks import thread_count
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


def test_a_clone_in_the_current_folder_is_not_compiled_instead(run, tmp_path):
    (tmp_path / "omsfast").mkdir()
    (tmp_path / "omsfast/__init__.py").write_text("raise SystemExit('the wrong package')")
    assert str(cache.writable_folder()) in run("compile").stdout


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


def test_the_helper_compiles_the_very_kernels_that_commands_call(tmp_path):
    # Each kernel has one signature, so any other type of made-up data would be wasted work.
    def signatures():
        return [set(kernel.overloads) for kernel in kernels]

    kernels = [pooling._moments, pooling._average, alignment._align_block._run, textures.lbp]
    kernels += [alignment._sum_block._run, alignment._distance_block._run]
    omsfast.KMeans(2).fit(omsfast.embed(np.random.default_rng(0).random((3, 48, 48, 1))))
    photos = omsfast.Index.create(tmp_path, preset="photo")
    photos.search(np.uint8(np.indices((64, 64, 3))[2] * 99))
    before = signatures()
    for job in {job for jobs in head_start._JOBS.values() for job in jobs}:
        job()
    assert all(before)
    assert signatures() == before


@pytest.mark.parametrize(("n_jobs", "helpers"), [(None, int(thread_count(None) > 1)), (1, 0)])
def test_the_helper_keeps_to_the_jobs_and_ends_with_its_command(n_jobs, helpers):
    earlier = {*psutil.Process().children()}
    with head_start.helping("index", "photo", n_jobs):
        assert len({*psutil.Process().children()} - earlier) == helpers
    assert {*psutil.Process().children()} <= earlier
