"""What a campaign measured, in the form that reports take."""

from msgspec import Struct


class Sample(Struct, frozen=True):
    """A campaign's totals at one moment."""

    seconds: float
    cases: int
    blocks: int
    pairs: int
    findings: int


class CoverageTable(Struct, frozen=True):
    # Each pass's covered and total blocks.
    passes: dict[str, tuple[int, int]]
    # The hazards with which each rewrite has fired.
    pairs: dict[str, frozenset[str]]
    hazards: tuple[str, ...]
