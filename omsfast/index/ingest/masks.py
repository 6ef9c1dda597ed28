"""Pair each image with its mask."""

import os

from omsfast.errors import InputError
from omsfast.images.find import File, absolute, find_images
from omsfast.index.ingest.listing import Listed

NEEDS_MASK = "it was indexed with a mask; give the masks again"


class Masks:
    """A folder that mirrors the sources: the same relative names, with any suffix."""

    def __init__(self, folder: str) -> None:
        if not os.path.isdir(folder):
            raise InputError(f"the masks' folder {folder} does not exist")
        self.lack = f"it has no mask in {folder}"
        root = absolute(folder)
        files = [Listed.of(file) for file in find_images([root]) if isinstance(file, File)]
        self.paths = {file.path for file in files}
        self._by_stem = {os.path.splitext(os.path.relpath(f.path, root))[0]: f for f in files}

    def of(self, path: str) -> Listed | None:
        """The mask whose relative name is the longest ending of the image's path."""
        parts = os.path.splitext(path)[0].split(os.sep)
        endings = (os.sep.join(parts[start:]) for start in range(len(parts)))
        return next(filter(None, map(self._by_stem.get, endings)), None)
