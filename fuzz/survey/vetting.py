"""Whether calls hold up in a graph: the shape function accepts them, and every baseline gives one result."""

from collections.abc import Sequence

from msgspec.structs import replace

from grapfuzz.corpus.calls import Call, Made
from grapfuzz.corpus.case import Settings
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.target import Target
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.finish import finish
from grapfuzz.generators.generate import start
from grapfuzz.generators.ops.surveyed import read_call
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.rounding.arrays import apart
from grapfuzz.oracles.runs import Runs


def vetted(lab: Lab, calls: Sequence[Call]) -> tuple[Call, ...]:
    if not calls or _hold_up(lab, calls):
        return tuple(calls)
    return tuple(each for each in calls if len(calls) > 1 and _hold_up(lab, [each]))


def in_contract(lab: Lab, calls: Sequence[Call]) -> tuple[Call, ...]:
    """Where the shape function foretells some calls rightly, the others are taken for misuse.

    Neither checks all that it counts on. If it is wrong on every call, that is for the fuzzer to report.
    """
    return tuple(each for each in calls if _is_foretold(lab, each)) or tuple(calls)


def _is_foretold(lab: Lab, call: Call) -> bool:
    b = start(Choices.seeded(call.op), lab.target, Settings(runtime="session"), tame=True)
    b.closed = True
    case = finish(b, read_call(b, call))
    inferred = lab.infer(case)
    return inferred is not None and all(
        told.admits(seen.shape or ())
        for ours, theirs in zip(case.graph.nodes, inferred.graph.nodes, strict=True)
        for seen, told in zip(ours.outputs, theirs.outputs, strict=True)
    )


def _hold_up(lab: Lab, calls: Sequence[Call]) -> bool:
    """Each run has its own node names, and oneDNN its own kernels. No result may depend on either."""
    target = lab.target
    if not all(_is_current(target, call) for call in calls):
        return False
    b = start(Choices.seeded(calls[0].op), target, Settings(runtime="session"), tame=True)
    results = b.attempt(lambda: [each for call in calls for each in read_call(b, call)])
    if not results:
        return False
    case = finish(b, results)
    other = Settings(runtime=target.runtimes[0], onednn=target.has_onednn)
    case = replace(case, schedule=tuple(each for each in case.schedule if each.action == "call"))
    runs = [Runs(lab, each, side=BASELINE) for each in (case, replace(case, settings=other))]
    if any(map(invalidity, runs)) or any(call.error for each in runs for call in each.baseline.calls):
        return False
    first, second = ([output for call in each.baseline.calls for output in call.outputs] for each in runs)
    return target.ops[calls[0].op].stateful or not any(
        apart(one, another).any() for one, another in zip(first, second, strict=True)
    )


def _is_current(target: Target, call: Call) -> bool:
    """Whether it fits this release's signatures."""
    inner = (each.call for each in call.operands if isinstance(each, Made))
    fits = call.op in target.ops and call.attrs.keys() <= target.ops[call.op].attrs.keys()
    return fits and all(_is_current(target, each) for each in inner)
