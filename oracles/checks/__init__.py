"""The oracles. Each takes the runs of a case, and yields the divergences that it sees in them.

`judge` imports every module of this folder, so a new oracle needs only the `oracle` decorator. A new kind of
finding also needs its rank in corpus/kinds.py, its wording in fuzz/triage/naming.py and
fuzz/reports/symptoms.py, and its test in the scripts, which is in corpus/script/verdicts.py and endings.py.
"""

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
