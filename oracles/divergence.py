"""What an oracle reports."""

from msgspec import Struct

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind


class Divergence(Struct, frozen=True):
    """One way in which the optimized run of a case differs. It is a finding once triage has confirmed it."""

    kind: Kind
    expected: str
    actual: str
    # The top-level node at which it shows: the differing fetch or variable, or what raised. Maybe unknown.
    node: str = ""
    # The error that one side raised alone, or the complaint of a pass.
    message: str = ""
    # The node of the case, at any depth, that raised it.
    raiser: str = ""
    signal: str = ""
    log: str = ""
    stack: tuple[str, ...] = ()
    # Allocator bytes without and with the optimizer.
    memory: tuple[tuple[int, ...], tuple[int, ...]] | None = None
    # The case to report, if it is not the one judged: the same with a memory cap, or a longer schedule.
    variant: Case | None = None
