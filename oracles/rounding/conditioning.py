"""Disturb the baseline as a legal rewrite might, and note which results move.

Only ops that round are nudged, and not those that move or select numbers. A zero is nudged only after an op
whose error is absolute, so a tie between two zeros out of a Relu keeps its one right answer.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from grapfuzz.corpus.analysis.state import descendants
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import INEXACT, INTEGERS, Case, Node, Type, float_info
from grapfuzz.corpus.case.edits import graphs
from grapfuzz.corpus.op_traits import ABSOLUTE_ERROR, EQUALITY_TESTS, decides, rounds
from grapfuzz.oracles.lab import Call, Lab, Limits
from grapfuzz.oracles.rounding.taps import Facts, Probe, Request, Tap, Trial, probe

UNMEASURED = Unknown("the two sides differ, and the effect of rounding could not be measured")


@dataclass(frozen=True)
class Conditioning:
    """Plays of the schedule, and sets of top-level nodes, each closed under "depends on"."""

    plain: tuple[Call, ...]
    # With every rounding op's operands and results off by a few ulps.
    nudged: list[tuple[Call, ...]]
    # With other numbers for each NaN and infinity, and the other sign on zeros.
    scrubbed: list[tuple[Call, ...]]
    # After a decision (a Floor, a comparison, an ArgMax) that a nudge flips.
    flipped: set[str]
    # Those decisions, at any depth, each with the top-level node that is it or holds it.
    flips: dict[str, str]
    # After a NaN, an infinity or a subnormal; and after a decision that those, or a zero's sign, sway.
    special: set[str]
    swayed: set[str]
    # After arithmetic on numbers so large or small that another grouping could leave the dtype's range.
    extreme: set[str]
    # After such arithmetic in double precision, for which there is no wider type to ask.
    extreme_in_double: set[str]
    # After any decision that rounding, range or special values could turn.
    brittle: set[str]


def condition(
    lab: Lab, case: Case, limits: Limits, *, nudges: int, scrubs: int, spared: Collection[str] = ()
) -> Conditioning | None:
    """None if the case cannot be probed, and so cannot be judged. The `spared` nodes get no taps."""

    def modes(name: str, count: int) -> list[str]:
        return [f"{name} up", f"{name} down", *[name] * count][:count]

    nudges = nudges if any(map(rounds, case.walk())) else 0
    trials = ["plain", *modes("nudge", nudges), *modes("scrub", scrubs)]
    seen = probe(lab, case, _plan, trials, limits, seed=nudges, spared=spared)
    if seen is None:
        return None
    plain, nudged, scrubbed = seen.trials[0], seen.trials[1 : 1 + nudges], seen.trials[1 + nudges :]
    facts = list(zip(seen.taps, seen.facts, strict=True))

    def after(taps: Iterable[Tap]) -> set[str]:
        return descendants(case.graph, {tap.owner for tap in taps})

    deciders = [tap for tap in seen.taps if tap.request.watch]
    special = after(tap for tap, each in facts if each.special or _casts_out_of_range(tap, each))
    extremes = [tap for tap, each in facts if tap.request.nudge and _is_extreme(tap, each)]
    flips = _moved(seen, plain, nudged)
    flipped, extreme = after(flips), after(extremes)
    swayed = after([*_moved(seen, plain, scrubbed), *(tap for tap in deciders if tap.owner in special)])
    return Conditioning(
        plain=plain.calls,
        nudged=[trial.calls for trial in nudged],
        scrubbed=[trial.calls for trial in scrubbed],
        flipped=flipped,
        flips={tap.node.name: tap.owner for tap in flips},
        special=special,
        swayed=swayed,
        extreme=extreme,
        extreme_in_double=after(tap for tap in extremes if tap.dtype in ("float64", "complex128")),
        brittle=flipped | swayed | after(tap for tap in deciders if tap.owner in extreme),
    )


def has_decisions(case: Case) -> bool:
    for graph in graphs(case):
        types = graph.types()
        if any(decides(node, [types[ref] for ref in node.inputs]) for node in graph.nodes):
            return True
    return False


def _plan(node: Node, inputs: list[Type], is_input: bool, index: int) -> Request | None:
    dtype = (inputs if is_input else node.outputs)[index].dtype
    is_float = dtype in INEXACT
    is_decision = decides(node, inputs)
    tests_equality = node.op in EQUALITY_TESTS or (node.op == "Cast" and node.outputs[0].dtype == "bool")
    if is_input:
        # Nudging operands stands for the rounding inside an op, as when a sum cancels. An exponent is a
        # choice of function, not a quantity: nudged, it makes a NaN of every negative base.
        nudge = rounds(node) and (node.op, index) != ("Pow", 1)
        wanted = is_float and (nudge or is_decision)
        return Request(nudge=nudge, watch=is_decision and tests_equality) if wanted else None
    if node.op == "Empty" or dtype == "string" or not (is_float or is_decision):
        return None
    # Of an op such as TopK, which gives both values and their indices, only the indices step.
    steps = is_decision and (not is_float or len(node.outputs) == 1) and node.op != "CheckNumerics"
    return Request(
        nudge=is_float and rounds(node) and not steps, absolute=node.op in ABSOLUTE_ERROR, watch=steps
    )


def _moved(seen: Probe, plain: Trial, trials: Iterable[Trial]) -> list[Tap]:
    digests = [trial.digests for trial in trials]
    return [
        tap
        for index, tap in enumerate(seen.taps)
        if any(each[index] != plain.digests[index] for each in digests)
    ]


def _is_extreme(tap: Tap, facts: Facts) -> bool:
    """Whether a product of four such numbers would overflow or underflow."""
    info = float_info(tap.dtype)
    return bool(facts.largest > float(info.max) ** 0.25 or facts.smallest < float(info.tiny) ** 0.25)


def _casts_out_of_range(tap: Tap, facts: Facts) -> bool:
    """C++ leaves that undefined, and the vector and scalar paths do differ."""
    if not (tap.is_input and tap.node.op == "Cast" and tap.node.outputs[0].dtype in INTEGERS):
        return False
    limits = np.iinfo(tap.node.outputs[0].dtype)
    return facts.largest >= limits.max or (facts.negative and limits.min == 0)
