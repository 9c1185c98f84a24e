"""The kinds of finding, worst first."""

from enum import StrEnum


class Kind(StrEnum):
    WRONG_VALUE = "wrong-value"
    LOST_EFFECT = "lost-effect"
    CRASH = "crash"
    HANG = "hang"
    LEAK = "leak"
    ERROR = "error"
    KERNEL_GAP = "kernel-gap"
    OOM = "oom"
    SLOW = "slow"
    DEVICE = "device"
    PRECISION = "precision"
    SPECIAL_VALUE = "special-value"
    LOST_ERROR = "lost-error"
    INVALID_GRAPH = "invalid-graph"

    @property
    def rank(self) -> int:
        return list(Kind).index(self)

    @property
    def serious(self) -> bool:
        return self.rank < Kind.PRECISION.rank


# These are measured, and so vary a little from run to run.
COSTS = (Kind.OOM, Kind.SLOW)
