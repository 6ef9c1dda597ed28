"""What a library has to know about `fork`."""

import os
from pathlib import Path
from typing import Any, TypeVar

Lock = TypeVar("Lock", bound=Any)

_FORKED_WITHOUT_EXEC = 0x40


def is_forked() -> bool:
    """Whether this process is a fork of another, whose threads it therefore lacks."""
    return _forked


def held_across_forks(lock: Lock) -> Lock:
    """Make forks wait for `lock`, so that no child inherits it held by a thread that is gone."""
    _register(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


def _born_by_fork() -> bool:
    """Linux's own record, for a child that imports omsfast only after its parent used OpenMP."""
    stat = Path("/proc/self/stat")
    flags = int(stat.read_bytes().rpartition(b")")[2].split()[6]) if stat.exists() else 0
    return bool(flags & _FORKED_WITHOUT_EXEC)


def _note_fork() -> None:
    global _forked
    _forked = True


_register = getattr(os, "register_at_fork", lambda **_: None)  # Windows does not fork
_register(after_in_child=_note_fork)
_forked = _born_by_fork()
