"""Small pieces of English that several layers print, and a user's text made safe to print."""

import re
from collections.abc import Callable, Sequence

# All that a terminal obeys or that reorders a line, but the tab and the line's end; and undecodable bytes.
_CODES = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
# One character of each command to a CI runner: `::` at a line's start, and `##[` or `##vso[` anywhere.
_UNSAFE = re.compile(rf"^([^\S\n\r]*):(?=:)|{_CODES}|(?<=#)#(?=\w*\[)", re.MULTILINE)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def abridged(items: Sequence[str], most: int, separator: str = ", ") -> str:
    return separator.join(items if len(items) <= most else [*items[:most], "..."])


def _as_in_python(character: str) -> str:
    return f"\\x{ord(character):02x}" if character.isprintable() else ascii(character)[1:-1]


def as_text(text: str, spell: Callable[[str], str] = _as_in_python) -> str:
    """With all spelled out that a terminal or a CI runner would obey. Its lines stay lines."""
    return _UNSAFE.sub(lambda found: as_text(found[1] or "", spell) + spell(found[0][-1]), text)


def one_line(text: str) -> str:
    return as_text(text.replace("\n", r"\n"))


def slug(text: str) -> str:
    """Its words as a file name, with those of a C++ name apart."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\dD)(?=[A-Z])", " ", text)
    return "-".join(re.findall(r"[a-z0-9]+", spaced.lower()))
