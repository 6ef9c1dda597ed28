"""Sort more objects than memory holds."""

import pickle
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator

from omsfast.errors import StorageError


class SortedOnDisk[Item]:
    """The items in order of a key of two numbers, in a temporary file that goes with this."""

    def __init__(self, items: Iterable[Item], key: Callable[[Item], tuple[float, float]]) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        try:
            self._database.execute("CREATE TABLE items (major, minor, item)")
            rows = ((*key(item), pickle.dumps(item)) for item in items)
            self._count = self._database.executemany(
                "INSERT INTO items VALUES (?, ?, ?)", rows
            ).rowcount
            self._database.execute("CREATE INDEX ordered ON items (major, minor)")
        except sqlite3.OperationalError as error:
            raise StorageError(
                f"cannot write a temporary file ({error}); set TMPDIR to a folder with more room"
            ) from error

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Item]:
        for (item,) in self._database.execute("SELECT item FROM items ORDER BY major, minor"):
            yield pickle.loads(item)
