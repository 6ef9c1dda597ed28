import itertools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import omsfast

from . import common


class InFolder(common.Call):
    def setup(self, *parameters):
        self.folder = Path(tempfile.mkdtemp())
        super().setup(*parameters)

    def teardown(self, *_):
        shutil.rmtree(self.folder)

    def save(self, images, suffix):
        (self.folder / "images").mkdir()
        for number, pixels in enumerate(images):
            Image.fromarray(pixels).save(self.folder / f"images/{number}.{suffix}")
        return self.folder / "images"

    def new_index(self, rows=0, preset="texture"):
        index = omsfast.Index.create(tempfile.mkdtemp(dir=self.folder), preset=preset)
        features = np.random.default_rng(0).random(
            (rows, *((16,) if preset == "surface" else (3, 3)), 8)
        )
        index.add_features(features, list(map(str, range(rows))), np.arange(rows) % 50)
        return index


class Build(InFolder):
    params = ["jpg", "png"]
    param_names = ["format"]

    def prepare(self, suffix):
        images = self.save(
            common.images(200, 256, 384) if suffix == "jpg" else common.images(3000, 64), suffix
        )
        return lambda: self.new_index().add(images)


class RunAgain(InFolder):
    def prepare(self):
        images, index = self.save(common.images(5000, 40), "pgm"), self.new_index()
        index.add(images)
        return lambda: index.add(images)


class Rename(InFolder):
    def prepare(self):
        images, index = self.save(common.images(2000, 40), "pgm"), self.new_index()
        index.add(images)
        names = itertools.cycle([images, self.folder / "renamed"])
        places = itertools.pairwise(names)
        return lambda: index.add(Path.rename(*next(places)))


class Maintain(InFolder):
    params = ["ten rows by id", "ten names", "replace ten", "merge", "export"]
    param_names = ["work"]

    def prepare(self, work):
        index, ids = self.new_index(100_000), range(0, 100_000, 10_000)
        names, features = list(map(str, ids)), index.stored_features(ids)
        return {
            "ten rows by id": lambda: omsfast.Index.open(index.path).stored_features(ids),
            "ten names": lambda: index.items(names),
            "replace ten": lambda: index.add_features(features, names),
            "merge": lambda: self.new_index().merge(index),
            "export": lambda: index.export(self.folder / "rows.h5", overwrite=True),
        }[work]


class Search(InFolder):
    params = ["open", "reopened"]
    param_names = ["index"]

    def prepare(self, state):
        index, query = self.new_index(200_000), common.images(1, 256)
        return lambda: (index if state == "open" else omsfast.Index.open(index.path)).search(query)


class SearchSurfaces(InFolder):
    params = ["plain", "re-ranked", "by label", "by ids", "per image", "with feedback"]
    param_names = ["search"]

    def prepare(self, search):
        index = self.new_index(140_000, "surface")
        queries = index.stored_features(range(20))
        options = {
            "re-ranked": {"rerank": True},
            "by label": {"labels": ["1", "2"]},
            "by ids": {"ids": np.arange(0, len(index), 2)},
            "per image": {"per_image": True},
            "with feedback": {"like": [30], "unlike": [31]},
        }.get(search, {})
        return lambda: index.search_features(queries, **{"rerank": False} | options)


class Duplicates(InFolder):
    params = ["png", "jpg"]
    param_names = ["copies"]

    def prepare(self, suffix):
        index, images = self.new_index(), self.save(common.images(200, 256), "png")
        for path in sorted(images.iterdir())[::4]:
            with Image.open(path) as image:
                image.rotate(30 if suffix == "png" else 90).save(f"{path}.{suffix}")
        index.add(images)
        return index.duplicates


class Tasks(InFolder):
    params = ["outliers", "cluster", "classify"]
    param_names = ["task"]

    def prepare(self, task):
        from omsfast.index.tasks.cluster import group

        index = self.new_index(20_000)
        return {
            "outliers": index.outliers,
            "cluster": lambda: index.read(lambda searcher: group(searcher, None, max_iter=10)),
            "classify": lambda: index.classify_features(index.stored_features(range(100))),
        }[task]


class Command(InFolder):
    """In a new process, with the kernels compiled before."""

    params = ["--help", "search", "evaluate", "distances"]
    param_names = ["command"]

    def prepare(self, command):
        index, query = self.new_index(2000), self.save(common.images(1, 256), "png") / "0.png"
        arguments = {
            "--help": [],
            "search": [index.path, query],
            "evaluate": [index.path, "--no-cluster"],
            "distances": [index.path, "-o", self.folder / "matrix.h5", "--overwrite"],
        }[command]
        line = [sys.executable, "-m", "omsfast", command, *arguments]
        return lambda: subprocess.run(line, check=True, capture_output=True)


def timeraw_import():
    return "import omsfast"
