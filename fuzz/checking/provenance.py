"""What is known of a program beside its case."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from grapfuzz.corpus.answers import Answer
from grapfuzz.corpus.case import Case, producer


@dataclass(frozen=True)
class Provenance:
    # The inputs whose values grapfuzz has made up.
    made_up: frozenset[str] = frozenset()
    # Gives the case again and again, with other values for those.
    more_inputs: Callable[[], Iterable[Case]] = tuple
    # Whether the user's own program fails as TensorFlow loads it. It is given the case, with the settings in
    # which that fails, and how many elements of a dataset to read. None where the case is the program.
    fails_natively: Callable[[Case, int], Answer] | None = None
    # Its values are the user's, and stay out of all that is written up.
    is_private: bool = True
    # What the verdict is to say of how it was loaded.
    notes: tuple[str, ...] = ()


def native_call(case: Case, elements: int) -> dict[str, Any]:
    """What the worker's `natively` is to run, by the names that the user's own graph has."""
    nodes = case.graph.by_name()
    return {
        "feeds": msgspec.to_builtins(
            [case.feeds[step.feeds] for step in case.schedule], builtin_types=(bytes,)
        ),
        # The other nodes are grapfuzz's own.
        "results": [ref for ref in case.graph.results if nodes[producer(ref)].origin],
        "effects": [name for name in case.graph.effects if nodes[name].origin],
        "device": case.settings.device,
        "elements": elements,
    }
