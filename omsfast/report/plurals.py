"""Counts in words. Commands import this before they run, so it imports nothing."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
