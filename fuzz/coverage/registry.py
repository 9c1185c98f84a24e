"""What XLA registers for the CPU, and no run has compiled."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from grapfuzz.corpus.target import Target
from grapfuzz.coverage.rewrites import LOWERED, SCAFFOLDING
from grapfuzz.generators.building.kernels import kernels_of
from grapfuzz.generators.hazards.presence import DTYPE_HAZARDS
from grapfuzz.generators.sweep.order import COMPILED


@dataclass(frozen=True)
class Unswept:
    ops: list[str] = field(default_factory=list)
    # Of the other ops, the classes of dtypes, such as "half" or "unsigned".
    dtypes: dict[str, list[str]] = field(default_factory=dict)


def left_by_the_sweep(target: Target, met: Mapping[str, Collection[str]]) -> Unswept:
    """`met` has the hazards in which each lowering has run."""
    kernels, left = kernels_of(target, COMPILED), Unswept()
    for op in (each for each in kernels.lowered if each not in SCAFFOLDING):
        if op + LOWERED not in met:
            left.ops.append(op)
            continue
        classes = dict.fromkeys(
            DTYPE_HAZARDS[each] for each in kernels.registered(op) if each in DTYPE_HAZARDS
        )
        if missing := [each for each in classes if each not in met[op + LOWERED]]:
            left.dtypes[op] = missing
    return left
