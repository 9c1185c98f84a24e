"""The oracles. Each takes the runs of a case, and yields the divergences that it sees in them."""

from collections.abc import Callable, Iterator

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs

Oracle = Callable[[Runs], Iterator[Divergence | Unknown]]
KINDS: dict[Oracle, tuple[Kind, ...]] = {}


def oracle(*kinds: Kind) -> Callable[[Oracle], Oracle]:
    """Puts the function before every case. `kinds` are all that it can give."""

    def register(function: Oracle) -> Oracle:
        KINDS[function] = kinds
        return function

    return register
