"""An oracle is a function from a case's runs to divergences, under a decorator that names their kinds."""

from collections.abc import Callable, Iterator
from typing import TypeAlias, TypeVar

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs

Oracle: TypeAlias = Callable[[Runs], Iterator[Divergence | Unknown]]
_Oracle = TypeVar("_Oracle", bound=Oracle)
KINDS: dict[Oracle, tuple[Kind, ...]] = {}


def oracle(*kinds: Kind) -> Callable[[_Oracle], _Oracle]:
    def register(function: _Oracle) -> _Oracle:
        KINDS[function] = kinds
        return function

    return register
