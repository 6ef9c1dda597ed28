"""The image files under a run's sources, listed once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from omsfast.errors import ImageError
from omsfast.images.find import File, find_images

# Shows the progress of a stage. It is given its items, its name, and their count if known.
Track = Callable[[Iterable[Any], str, int | None], Iterable[Any]]


def unseen(items: Iterable[Any], _stage: str, _count: int | None) -> Iterable[Any]:
    return items


class Listing:
    """`skipped` names what could not be listed."""

    def __init__(self, sources: Sequence[str], track: Track = unseen) -> None:
        self.sources = sources
        self.skipped: list[ImageError] = []
        self._files: list[File] = []
        for found in track(find_images(sources), "Listing", None):
            if isinstance(found, ImageError):
                self.skipped.append(found)
            else:
                self._files.append(found)

    def __len__(self) -> int:
        return len(self._files)

    def __iter__(self) -> Iterator[File]:
        return iter(self._files)
