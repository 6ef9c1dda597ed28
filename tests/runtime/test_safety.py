"""omsfast as a guest in someone else's program."""

import shutil

import pytest

from tests.helpers import ROOT, python

WORK = """
import numpy as np, omsfast
rng = np.random.default_rng(0)
X, images = rng.random((1500, 6, 8)), rng.random((40, 64, 67))
def work(_=None):
    results = omsfast.cdist(X, X), omsfast.knn(None, X, 3)[1], omsfast.extract(images)
    return float(sum(result.sum() for result in results))
"""


@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_threads_and_forked_children_get_the_same_results(layer):
    code = """
import multiprocessing, concurrent.futures
expected = work()
with concurrent.futures.ThreadPoolExecutor(4) as threads:
    busy = threads.map(work, range(12))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print({*pool.map(work, range(4)), *busy} == {expected})
"""
    assert python(WORK + code, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS="2") == "True\n"


def test_a_child_that_imports_omsfast_after_its_parent_used_numba():
    code = f"""
import os, numba, numpy
numba.njit(parallel=True)(lambda values: (values + 1).sum())(numpy.ones(100))
if os.fork() == 0:
    exec({WORK!r})
    os._exit(0 if work() else 1)
print(os.wait()[1])
"""
    assert python(code) == "0\n"


def test_numbas_threads_are_left_to_the_host_and_its_children():
    code = """
import os, numba
work()
print(numba.np.ufunc.parallel._is_initialized, flush=True)
if os.fork() == 0:
    os._exit(int(numba.njit(parallel=True)(lambda values: (values + 1).sum())(np.ones(9))))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert python(WORK + code, NUMBA_NUM_THREADS="2").split() == ["False", "18"]


def test_it_works_while_python_exits():
    code = "import atexit; work(); atexit.register(lambda: print(omsfast.cdist(X, X).shape))"
    assert python(WORK + code, NUMBA_NUM_THREADS="2") == "(1500, 1500)\n"


def test_an_error_in_any_thread_is_reported_as_itself(copy):
    (copy / "faulty.py").write_text(
        "from omsfast.runtime.blocks import BlockKernel\n@BlockKernel\ndef run(job, block):\n"
        "    if block == job: raise IndexError('this block')"
    )
    code = """
        from omsfast.faulty import run
        for faulty in range(0, 100_000, 10_000):
            try:
                run(faulty, 100_000, 1e12, 2)
            except IndexError as error:
                print(error)
    """
    assert python(code, PYTHONPATH=str(copy.parent), NUMBA_NUM_THREADS="2") == "this block\n" * 10


def test_a_containers_limits_bind_threads_and_memory():
    code = """
        import os, types, numba, numpy as np, proclimits, omsfast
        from omsfast.runtime.blocks import thread_count
        os.environ.pop("NUMBA_NUM_THREADS")
        proclimits.get_cpu_limit = lambda: 2.5
        proclimits.get_memory_budget = lambda: types.SimpleNamespace(available=200_000_000)
        print(thread_count(None), thread_count(8))
        try:
            omsfast.cdist(*np.zeros((2, 10_000, 1, 2)))
        except omsfast.TooLargeError as error:
            print(error)
    """
    assert python(code, NUMBA_NUM_THREADS="64").startswith("3 3\nthe matrix needs 0.4 GB, and 0.2")


@pytest.mark.parametrize(
    "call",
    [
        "omsfast.knn(None, np.tile(X, (2000, 1, 1)) + np.arange(3e6)[:, None, None] % 7, 9)",
        "omsfast.extract(iter(lambda: images[0].tolist(), 0))",
    ],
)
def test_ctrl_c_stops_work_that_would_take_hours(call):
    code = f"""
import os, signal, threading
work()
threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    {call}
except KeyboardInterrupt:
    print("stopped")
"""
    assert python(WORK + code) == "stopped\n"


def test_imports_are_lazy():
    code = """
        import sys, omsfast, omsfast.cli
        heavy = {"numpy", "numba", "pyfftw", "h5py", "PIL", "matplotlib"}
        heavy.add("omsfast.features.gabor.fftw")
        print(*sorted(heavy & sys.modules.keys()), end="|")
        X = [[[1.0, 2.0]]] * 2
        omsfast.cdist(X, X), omsfast.pdist(X), omsfast.match(X, X), omsfast.knn(X, X, 1)
        print(*sorted(heavy & sys.modules.keys()))
    """
    assert python(code) == "|numba numpy\n"


@pytest.mark.parametrize("before", ["", "import pyfftw"])
def test_extraction_skips_pyfftws_wrappers_and_leaves_them_working(before):
    code = f"""
        import sys, numpy as np, omsfast
        {before}
        omsfast.extract(np.eye(64))
        print("scipy.fft" in sys.modules)
        import pyfftw
        print(pyfftw.pyfftw.FFTW is pyfftw.FFTW, pyfftw.interfaces.numpy_fft.fft([1, 1]).real)
    """
    assert python(code) == f"{bool(before)}\nTrue [2. 0.]\n"


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """The package without a cache, with a kernel whose callee is in another file."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "personal"))
    for name in "NUMBA_CACHE_DIR", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES":
        monkeypatch.delenv(name, raising=False)
    package = shutil.copytree(
        ROOT / "omsfast", tmp_path / "omsfast", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "callee.py").write_text(
        "from omsfast.runtime.jit import step\n@step\ndef inner(): return 1\n"
    )
    (package / "caller.py").write_text(
        "from omsfast.callee import inner\nfrom omsfast.runtime.jit import kernel\n@kernel\ndef "
        "outer(): return inner()\n"
    )
    return package


CALL = "from omsfast.caller import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


def test_an_edit_to_a_callee_is_never_served_stale(copy):
    place = {"PYTHONPATH": str(copy.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    assert [python(CALL, **place) for _ in range(2)] == ["1 0\n", "1 1\n"]
    (copy / "callee.py").write_text((copy / "callee.py").read_text().replace("1", "2"))
    assert python(CALL, **place) == "2 0\n"


def test_a_disk_that_fills_while_caching_leaves_no_stale_kernel(copy):
    place = {"PYTHONPATH": str(copy.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    assert python(CALL, **place) == "1 0\n"
    (copy / "callee.py").write_text((copy / "callee.py").read_text().replace("1", "2"))
    room_for_a_part = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (2000, 2000));"
    assert python(room_for_a_part + CALL, **place) == "2 0\n"
    assert python(CALL, **place) == "2 0\n"


def test_a_damaged_cache_heals(copy):
    place = {"PYTHONPATH": str(copy.parent)}
    assert python(CALL, **place) == "1 0\n"
    (entry,) = copy.rglob("*.kernel")
    whole = entry.read_bytes()
    for damaged in b"", whole[:-9], whole[:999] + bytes(99) + whole[1098:]:
        entry.write_bytes(damaged)
        assert python(CALL, **place) == "1 0\n"
    assert python(CALL, **place) == "1 1\n"


def test_a_portable_cache_serves_this_processor_wherever_it_lies(copy):
    place = {"PYTHONPATH": str(copy.parent)}
    assert python(CALL, NUMBA_CPU_NAME="generic", **place) == "1 0\n"
    moved = copy.parent / "moved"
    shutil.copytree(copy, moved / "omsfast")
    assert python(CALL, PYTHONPATH=str(moved), NUMBA_CACHE_DIR=str(moved / "empty")) == "1 1\n"


def test_kernels_are_compiled_even_with_numbas_jit_disabled(copy):
    code = """
        import numba, omsfast
        distance = omsfast.pair_distance(4)
        mine = numba.njit(lambda x, y: distance(x, y))
        print(type(mine).__name__, mine([1, 2, 3, 4], [4, 1, 2, 5]), numba.config.DISABLE_JIT)
    """
    assert python(code, PYTHONPATH=str(copy.parent), NUMBA_DISABLE_JIT="1") == "function 2.0 1\n"


def test_block_kernels_of_one_name_are_cached_apart(copy):
    source = "from omsfast.runtime.blocks import BlockKernel\n@BlockKernel\ndef fill(job, block):"
    for number in 1, 2:
        (copy / f"twin{number}.py").write_text(f"{source} job[block] = {number}")
    code = """
        import numpy as np
        from omsfast import twin1, twin2
        for fill in twin1.fill, twin2.fill:
            fill(out := np.zeros(1, int), 1, 1, 1)
            print(*out, sum(fill._run.stats.cache_hits.values()), end=" ")
    """
    runs = [python(code, PYTHONPATH=str(copy.parent)) for _ in range(2)]
    assert runs == ["1 0 2 0 ", "1 1 2 1 "]


def test_it_works_where_no_cache_can_be_written(copy):
    (copy / "__pycache__").touch()  # a file in the way binds root too
    nowhere = str(copy / "callee.py" / "cache")
    place = {
        "PYTHONPATH": str(copy.parent),
        "XDG_CACHE_HOME": nowhere,
        "HOME": nowhere,
        "NUMBA_CACHE_DIR": "",
    }
    assert [python(CALL, **place) for _ in range(2)] == ["1 0\n", "1 0\n"]


def test_a_cached_kernel_can_be_linked_into_a_new_one(copy):
    (copy / "second.py").write_text(
        "from omsfast.caller import outer\nfrom omsfast.runtime.jit import kernel\n@kernel\n"
        "def twice(): return 2 * outer()\n"
    )
    place = {"PYTHONPATH": str(copy.parent)}
    assert python(CALL, **place) == "1 0\n"
    assert python("from omsfast.second import *; print(twice());" + CALL, **place) == "2\n1 1\n"
