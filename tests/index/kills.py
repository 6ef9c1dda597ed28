"""Kill every writing command at random moments, and check what it leaves.

A clean run first records the index's contents at each commit. After a kill the index must be
whole, equal one of those, and be no older than the last commit that the victim finished. Running
the command again must then give the clean run's result.

Victims are forked from this process, which must run with NUMBA_NUM_THREADS=1.
"""

import collections
import contextlib
import io
import itertools
import os
import shutil
import signal
import time
from pathlib import Path

import click
import numpy as np
from PIL import Image

from omsfast import Index
from omsfast.cli import main
from omsfast.index import normaliser
from omsfast.index.ingest import describing
from omsfast.index.storage import lookup, writer
from omsfast.index.storage.manifest import is_index, read_manifest

RELEASED = Path(__file__).with_name("released") / "format1.zip"
TARGET = Path("target")  # the index that every scenario writes


def command(line):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        main(line.split(), standalone_mode=False)


def draw(name, seed):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (40, 80), np.uint8)).save(name)


def images():
    for number in range(12):
        draw(f"images/{'abc'[number // 4]}/{number}.bmp", number)
    Path("labels.csv").write_text("1.bmp,x\n5.bmp,y\n9.bmp,z\n")


def indexed(folder="target", sources="images"):
    images()
    command(f"index {sources} -o {folder} --preset texture --tile 40")
    return Index.open(folder)


def edited():
    indexed().attach("net", np.eye(24)[:, :3] + 1, range(24))
    for old, new in ("a/0", "x"), ("c/9", "a/0"), ("x", "c/9"), ("b/4", "b/40"):
        os.rename(f"images/{old}.bmp", f"images/{new}.bmp")
    os.remove("images/a/2.bmp")
    draw("images/b/6.bmp", 60)
    draw("images/c/12.bmp", 61)


def masked():
    indexed()
    Path("masks").mkdir()
    for number in range(12):
        Image.fromarray(np.tile(np.arange(40)[:, None] < 36, 80)).save(f"masks/{number}.png")


def with_vectors():
    indexed()
    names = [f"{item.path}#0:{item.box.x},0,40,40" for item in Index.open(TARGET).table()[0]]
    Path("net.csv").write_text("".join(f'"{name}",{n},1\n' for n, name in enumerate(names)))


def shards(first):
    images()
    command(f"index images/a images/b -o {first} --preset texture --tile 40")
    command("index images/b images/c -o second --preset texture --tile 40")
    Index.open("second").attach("net", np.eye(16)[:, :3] + 1, range(16))


def released(name):
    shutil.unpack_archive(RELEASED)
    os.rename(name, TARGET)


def add_features():
    features = np.random.default_rng(0).random((9, 3, 3, 8))
    index = Index.open(TARGET)
    if len(index) == 24:  # or else a second run would give these names new ids
        index.add_features(features, list("abcdefghi"))


# For each, how to prepare its folder, and the command or call to kill.
SCENARIOS = {
    "index": (images, "index images -o target --preset texture --tile 40"),
    "index surfaces": (images, "index images/a -o target --preset surface"),
    "sync": (edited, "index images -o target --prune --labels labels.csv"),
    "new masks": (masked, "index images -o target --masks masks"),
    "add_features": (indexed, add_features),
    "remove": (indexed, "remove target images/b --id 1"),
    "relabel": (indexed, "relabel target labels.csv"),
    "compact": (lambda: indexed().remove([1, 9, 20]), "compact target"),
    "refit": (indexed, "refit target"),
    "train": (indexed, "train target"),
    "forget": (lambda: indexed().train(), "train target --forget"),
    "attach": (with_vectors, "attach target net net.csv"),
    "merge": (lambda: shards("first"), "merge first second -o target"),
    "merge into": (lambda: shards("target"), "merge second -o target"),
    "convert": (lambda: indexed("old"), "convert old -o target --preset paper"),
    "migrate by compact": (lambda: released("tiles"), "compact target"),
    "migrate by sync": (lambda: released("masked"), "index images -o target --masks masks"),
}


def contents():
    """Every row and vector, after checking that the index is whole and that it finds its rows."""
    if not is_index(TARGET):
        assert not (TARGET / "manifest.json").exists()
        return None
    index = Index.open(TARGET)
    index.verify()
    items, features = index.table(normalised=False)
    named = features if isinstance(features, dict) else {index.settings.main: features}
    if items:
        hits = index.search_features(named[index.settings.main], 1, rerank=False)
        assert max(hit.distance for (hit,) in hits) < 1e-3
    values = {name: np.round(each, 5).tobytes() for name, each in named.items()}
    return items, values, "trained" in index.info()


@contextlib.contextmanager
def hooked(owner, names, after):
    """Call `after` whenever one of these functions returns."""

    def wrapped(function):
        return lambda *arguments, **options: (function(*arguments, **options), after())[0]

    originals = {name: getattr(owner, name) for name in names}
    vars(owner).update({name: wrapped(function) for name, function in originals.items()})
    try:
        yield
    finally:
        vars(owner).update(originals)


def each_step(after):
    """The steps are the calls that change what is on the disk."""
    return hooked(os, ["fsync", "replace", "unlink", "mkdir"], after)


class Scenario:
    def __init__(self, folder, prepare, work):
        self.folder = folder
        self.work = (lambda: command(work)) if isinstance(work, str) else work
        folder.mkdir()
        os.chdir(folder)
        prepare()
        if TARGET.exists():
            shutil.copytree(TARGET, "start")
        self.commits = {-1: None, 0: ([], {}, False)}
        self.record()
        with hooked(writer, ["write_manifest"], self.record):
            self.work()
        self.result = contents()
        self.reset()
        steps = itertools.count()
        start = time.perf_counter()
        with each_step(steps.__next__):
            self.work()
        self.seconds = time.perf_counter() - start
        self.steps = next(steps)

    def record(self):
        self.commits[commit_number()] = contents()

    def reset(self):
        os.chdir(self.folder)
        shutil.rmtree(TARGET, ignore_errors=True)
        if os.path.exists("start"):
            shutil.copytree("start", TARGET)

    def kill(self, rng):
        """Whether the victim was killed before it could finish."""
        self.reset()
        step = rng.integers(self.steps) if rng.random() < 0.5 else None
        finished = commit_number()
        reading, writing = os.pipe()
        if (victim := os.fork()) == 0:
            self.die(step, writing)
        os.close(writing)
        if step is None:
            time.sleep(rng.uniform(0, self.seconds))
            os.kill(victim, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(victim, 0)[1])
        assert status in (0, -signal.SIGKILL)
        with open(reading) as reports:
            self.check(max([finished, *map(int, reports)]))
        return status != 0

    def die(self, step, pipe):
        steps = itertools.count()

        def count_step():
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        def report_commit():
            os.write(pipe, b"%d\n" % commit_number())

        try:
            with each_step(count_step), hooked(writer, ["write_manifest"], report_commit):
                self.work()
            os._exit(0)
        finally:
            os._exit(1)

    def check(self, finished):
        commit, left = commit_number(), contents()
        assert commit >= finished, "a commit was lost"
        assert left == self.commits[commit] or (commit == 0 and left[0] == []), "a commit is torn"
        with contextlib.suppress(click.ClickException):  # what is removed cannot be removed again
            self.work()
        assert contents() == self.result, "running again gives another result"
        with writer.writing(TARGET.resolve()) as later:
            needed = later.manifest.files | {"manifest.json", "omsfast.lock"}
        assert {*os.listdir(TARGET)} == needed


def commit_number():
    return read_manifest(TARGET.resolve()).commit if is_index(TARGET) else -1


def kill(folder, count):
    """Returns how many kills each scenario took. A fault is an AssertionError."""
    # Small indexes get many commits, segments, lookup tables and trees.
    describing.COMMIT_SECONDS = 0
    writer.SEGMENT_ROWS, writer.LAYOUT_ROWS = 7, (8, 14)
    lookup.UNCOVERED_ROWS = 10
    normaliser._SETTLES_AT = 12
    scenarios = {name: Scenario(folder / name, *how) for name, how in SCENARIOS.items()}
    rng, kills = np.random.default_rng(0), collections.Counter()
    for name in itertools.islice(itertools.cycle(scenarios), count):
        try:
            while not scenarios[name].kill(rng):
                pass
        except AssertionError as fault:
            fault.add_note(f"in the scenario {name!r}")
            raise
        kills[name] += 1
    return kills
