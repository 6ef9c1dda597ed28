"""Build an index of millions of rows without reading an image.

    python -m benchmarks.large_index FOLDER ROWS [--data DATA]

The rows are jittered copies of real tiles, or without the data sets of synthetic ones. Each
claims to be a file under /collection, a thousand to a folder, and has one of 50 labels. The
index takes about 1 GB a million rows.
"""

import argparse
from pathlib import Path

import numpy as np

import omsfast
from benchmarks.measure import real_tiles
from benchmarks.suites.common import rings
from omsfast.features.records import as_records
from omsfast.index.storage.rows import Rows
from omsfast.index.storage.writer import SEGMENT_ROWS, writing

ORIGINALS = 30 * SEGMENT_ROWS


def path_of(id):
    return f"/collection/{id // 1000:05}/{id:08}.png"


def original_tiles(data, count):
    bank = omsfast.GaborBank(polarity=True)
    if data:
        return real_tiles(data, count, bank=bank)[0]
    return np.exp(rings(3 * count // 2 + 3)[: count // 2 * 3] / 8).reshape(-1, *bank.shape)


def build(folder, count, data=None):
    """The index in that folder, which is made or grown to `count` rows."""
    folder = Path(folder).resolve()
    index = (
        omsfast.Index.open(folder)
        if folder.exists()
        else omsfast.Index.create(folder, preset="texture")
    )
    if len(index) >= count:
        return index
    tiles = original_tiles(data, min(count + count % 2, ORIGINALS))
    rng = np.random.default_rng(len(index))
    with writing(folder) as writer:
        settings = writer.manifest.settings
        for start in range(len(index), count, SEGMENT_ROWS):
            ids = np.arange(start, min(start + SEGMENT_ROWS, count))
            flipped = tiles[ids % len(tiles)][..., :: (-1) ** (start // len(tiles))]
            jittered = flipped * rng.lognormal(0, 0.05, (len(ids), 3, 3, 1)).astype(np.float32)
            rows = Rows.of(
                as_records({settings.main: jittered}, len(ids), settings.record_type),
                path=[path_of(id).encode() for id in ids.tolist()],
                label=(ids // 1000 % 50).astype("S2"),
                size=rng.integers(2000, 4000, len(ids)),
                checksum=rng.integers(1, 2**63, len(ids)),
                box=np.tile([0, 0, 64, 64], (len(ids), 1)),
            )
            writer.stage(rows)
        writer.commit()
        writer.settle()
    return index


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", type=int)
    parser.add_argument("--data", type=Path, help="the folder of the standard data sets")
    arguments = parser.parse_args()
    print(build(arguments.folder, arguments.rows, arguments.data).info())
