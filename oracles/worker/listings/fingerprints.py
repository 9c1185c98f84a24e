"""A digest of a graph that depends neither on the order of its nodes nor on their names."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from typing import Any, NamedTuple


class Item(NamedTuple):
    """A node of a graph, or an instruction of a module."""

    # All that it does.
    label: str
    # Each is the name of an item, and which of its outputs is read.
    inputs: list[tuple[str, str]]
    # The items that it only waits for.
    after: list[str]
    is_commutative: bool = False
    # It hands a value to the next trip of a loop, so its readers come before it.
    closes_a_loop: bool = False


def digest(*parts: Any) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()


def fingerprint(items: dict[str, Item]) -> str:
    """An item is known by its label and by all before it. A second round follows the edges that loop back."""
    order, known = _inputs_first(items), {name: item.label for name, item in items.items()}
    ends = [name for name, item in items.items() if item.closes_a_loop]
    for _ in range(2 if ends else 1):
        for name in order:
            if not items[name].closes_a_loop:
                known[name] = _known_by(items[name], known)
        known.update({name: _known_by(items[name], known) for name in ends})
    return digest(sorted(known.values()))


def _known_by(item: Item, known: dict[str, str]) -> str:
    inputs = [(known.get(name, name), output) for name, output in item.inputs]
    after = sorted({known.get(name, name) for name in item.after})
    return digest(item.label, sorted(inputs) if item.is_commutative else inputs, after)


def _inputs_first(items: dict[str, Item]) -> list[str]:
    """Without the items of a cycle that is no loop, which only a broken graph has."""
    readers, missing = defaultdict(list), {}
    for name, item in items.items():
        sources = {*(source for source, _ in item.inputs), *item.after} & items.keys()
        sources = {each for each in sources if not items[each].closes_a_loop}
        missing[name] = len(sources)
        for source in sources:
            readers[source].append(name)
    order = [name for name, count in missing.items() if not count]
    for name in order:
        for reader in readers[name]:
            missing[reader] -= 1
            if not missing[reader]:
                order.append(reader)
    return order
