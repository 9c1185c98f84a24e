"""Small pieces of English that several layers print."""

import re
from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def abridged(items: Sequence[str], most: int, separator: str = ", ") -> str:
    return separator.join(items if len(items) <= most else [*items[:most], "..."])


def slug(text: str) -> str:
    """Its words as a file name, with those of a C++ name apart."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\dD)(?=[A-Z])", " ", text)
    return "-".join(re.findall(r"[a-z0-9]+", spaced.lower()))
