"""Write a bug up without the values of the model in which it was found. Triage itself renames the nodes."""

import dataclasses
import itertools
from collections.abc import Callable

from msgspec.structs import replace

from grapfuzz.checking.stand_ins import stand_ins, telling, with_values
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Case, Ref, Tensor, Type
from grapfuzz.corpus.case.edits import graphs, tensors
from grapfuzz.findings.catalogue import has_siblings
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Lab
from grapfuzz.triage.naming import Named, has_the_name
from grapfuzz.triage.sorting import Context
from grapfuzz.triage.write_up import untried, write_up

# Past this many runs, the values that are left count as needed.
_MOST_EXPERIMENTS = 80
_WITHHELD = "not shown, as it follows from the model's own values"
_HAS_STAND_INS = (
    "The bug needs values from the model in which it was found. They are left out, "
    "so the script has stand-ins for them and may not show it."
)


def without_private_values(bug: Named) -> Finding | Unknown:
    """Its write-up, with stand-ins for its values. Real ones that the bug needs are kept apart."""
    target, real = bug.runs.lab.target, bug.runs.case
    was_invalid = invalidity(bug.runs)
    # A stand-in may meet another check that the same rewrite lacks.
    may_slip = has_siblings(bug.cause) and has_the_name(bug.runs, bug, Context())

    def shows(case: Case) -> bool:
        runs = bug.runs.of(case)
        if bug.experiment.shows(runs) is not True or (invalidity(runs) and not was_invalid):
            return False
        if bug.cure and bug.experiment.shows(runs.without(bug.cure)) is not False:
            return False
        return not may_slip or has_the_name(runs, bug, Context())

    new = stand_ins_that_keep(bug.runs.lab, real, shows)
    if not (needed := [each for each in telling(real, target) if each not in new]):
        return write_up(dataclasses.replace(bug, runs=bug.runs.of(with_values(real, target, new))))
    seen, _ = bug.experiment.hits(dataclasses.replace(bug.runs.of(real), fresh=True))
    if not seen:
        return Unknown("it does not show in a fresh process")
    case = with_values(real, target, new | next(stand_ins(needed)))
    shown = Divergence(seen[0].kind, _WITHHELD, _WITHHELD, signal=seen[0].signal, stack=seen[0].stack)
    finding = untried(dataclasses.replace(bug, runs=bug.runs.of(case)), shown, _HAS_STAND_INS)
    return replace(finding, needs_private_values=True, private_case=seen[0].variant or real)


def stand_ins_that_keep(lab: Lab, case: Case, shows: Callable[[Case], bool]) -> dict[Tensor, Tensor]:
    """For as many values as can be: for all at once, or else for one at a time."""
    private, inferred, experiments = telling(case, lab.target), _types(lab, case), itertools.count()

    def holds(new: dict[Tensor, Tensor]) -> bool:
        candidate = with_values(case, lab.target, new)
        return (
            next(experiments) < _MOST_EXPERIMENTS and shows(candidate) and _types(lab, candidate) == inferred
        )

    # A few small numbers tell little, but a stand-in for them tells nothing.
    values = [*private, *(each for each in _data(case) if each not in private and len(each.values) > 1)]
    styles = list(stand_ins(values)) if values else []
    new = next(filter(holds, styles), {})
    for value in () if new else sorted(values, key=lambda each: (each not in private, -each.size)):
        options = dict.fromkeys(style[value] for style in styles if style[value] != value)
        new = next(filter(holds, (new | {value: each} for each in options)), new)
    return new


def _data(case: Case) -> list[Tensor]:
    """All its tensors but the constant vectors that say which axes or sizes an op takes."""
    types = {ref: each for graph in graphs(case) for ref, each in graph.types().items()}
    later_operands = {
        ref
        for node in case.walk()
        for ref in node.inputs
        if node.outputs and (ref != node.inputs[0] or types[ref].dtype != node.outputs[0].dtype)
    }
    axes = {
        node.attrs["value"]
        for node in case.walk()
        if node.op == "Const" and node.name in later_operands and node.outputs[0].dtype in ("int32", "int64")
    }
    return [each for each in dict.fromkeys(tensors(case)) if each not in axes]


def _types(lab: Lab, case: Case) -> dict[Ref, Type] | None:
    """A stand-in for a size would make the declared shapes false."""
    inferred = lab.infer(case)
    return inferred.graph.types() if inferred else None
