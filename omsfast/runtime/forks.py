"""Keep a forked child working. It inherits its parent's locks, but none of its other threads."""

import os
from collections.abc import Callable
from typing import Any

_register = getattr(os, "register_at_fork", lambda **_: None)  # Windows does not fork


def held_across_forks[Lock: Any](lock: Lock) -> Lock:
    """Make forks wait for `lock`, so that no child inherits it held by a thread that is gone."""
    _register(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


def after_fork(reset: Callable[[], None]) -> None:
    """Call `reset` in every forked child."""
    _register(after_in_child=reset)
