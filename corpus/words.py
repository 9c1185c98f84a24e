"""Small pieces of English that several layers print."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def abridged(items: Sequence[str], most: int, separator: str = ", ") -> str:
    return separator.join(items if len(items) <= most else [*items[:most], "..."])
