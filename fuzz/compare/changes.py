"""A case whose optimized graph is another on the target than on the base, and the groups of such cases."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.coverage.rewrites import SCAFFOLDING, family, sources_of
from grapfuzz.oracles.lab import Listing
from grapfuzz.reports.account import Group

_OP = re.compile(r" ([\w-]+)\(")
_MOST_LINES, _LONGEST_LINE = 8, 200
_UNNAMED = "not traced to a rewrite in the time"

# Whether XLA's passes were handed another module; and the ops that only the base has, and only the target.
Look = tuple[bool, frozenset[str], frozenset[str]]


@dataclass(frozen=True)
class Change:
    case: Case
    # The lines that only the base's listing has, and those that only the target's has.
    before: tuple[str, ...]
    after: tuple[str, ...]
    digests: tuple[str, str]

    @staticmethod
    def between(case: Case, before: Listing, after: Listing) -> "Change":
        old, new = Counter(before.lines), Counter(after.lines)
        return Change(case, tuple(old - new), tuple(new - old), (before.digest, after.digest))

    @cached_property
    def look(self) -> Look:
        """Changes that look alike mostly come from one rewrite."""
        old, new = _ops(self.before), _ops(self.after)
        return (self.is_in_the_lowering, *((old - new, new - old) if old != new else (old, new)))

    @property
    def is_in_the_lowering(self) -> bool:
        return any(line.startswith("before the passes") for line in (*self.before, *self.after))

    @cached_property
    def nodes(self) -> list[str]:
        """Those of the case that fare otherwise."""
        named = sources_of(line.partition(" = ")[0] for line in (*self.before, *self.after))
        return [node.name for node in self.case.walk() if node.name in named]

    @cached_property
    def promise(self) -> float:
        """The smaller the case and the more of it has changed, the sooner a child of it shows harm."""
        return math.sqrt(len(self.nodes) + 1) / self.case.size


def _ops(lines: Iterable[str]) -> frozenset[str]:
    ops = {found[1] for found in map(_OP.search, lines) if found}
    return frozenset(map(family, ops - SCAFFOLDING or ops))


class Groups:
    """Only the smallest case of each look is traced to its rewrite, and stands for the rest."""

    def __init__(self) -> None:
        self._counts: Counter[Look] = Counter()
        self._examples: dict[Look, Change] = {}
        self._rewrites: dict[Look, str] = {}

    def add(self, change: Change) -> None:
        look = change.look
        self._counts[look] += 1
        self._examples[look] = min(self._examples.get(look, change), change, key=_size)
        if change.is_in_the_lowering:
            self._rewrites[look] = LOWERING

    def take_untraced(self) -> Change | None:
        """The example of the commonest look that nobody has taken yet."""
        look = next((each for each, _ in self._counts.most_common() if each not in self._rewrites), None)
        if look is None:
            return None
        self._rewrites[look] = _UNNAMED
        return self._examples[look]

    def name(self, example: Change, rewrite: str) -> None:
        self._rewrites[example.look] = rewrite

    def by_rewrite(self) -> list[Group]:
        """The largest first."""
        looks: dict[str, list[Look]] = {}
        for look in self._counts:
            looks.setdefault(self._rewrites.get(look, _UNNAMED), []).append(look)
        groups = (self._group(rewrite, each) for rewrite, each in looks.items())
        return sorted(groups, key=lambda each: (each.rewrite == _UNNAMED, -each.count))

    def _group(self, rewrite: str, looks: list[Look]) -> Group:
        example = min((self._examples[each] for each in looks), key=_size)
        count = sum(self._counts[each] for each in looks)
        return Group(rewrite, count, example.case.size, _shown(example.before), _shown(example.after))


def _size(change: Change) -> tuple[int, ...]:
    """A case of which one build makes no graph at all is a poor example."""
    return not all(change.digests), change.case.size, len(change.before) + len(change.after)


def _shown(lines: tuple[str, ...]) -> tuple[str, ...]:
    short = tuple(each if len(each) <= _LONGEST_LINE else each[:_LONGEST_LINE] + "..." for each in lines)
    return (
        (*short[:_MOST_LINES], f"... and {len(lines) - _MOST_LINES} more") if short[_MOST_LINES:] else short
    )
