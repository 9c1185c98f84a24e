"""Whether calls hold up in a graph: the shape function accepts them, and every baseline gives one result."""

from collections.abc import Sequence

from msgspec.structs import replace

from grapfuzz.corpus.calls import Call, Given, Made
from grapfuzz.corpus.case import UNKNOWN, Settings, Type
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.target import Target
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.finish import finish
from grapfuzz.generators.generate import start
from grapfuzz.generators.ops.surveyed import read_call
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.rounding.arrays import compare
from grapfuzz.oracles.runs import Runs


def vetted(lab: Lab, calls: Sequence[Call]) -> tuple[Call, ...]:
    if not calls or _hold_up(lab, calls):
        return tuple(calls)
    return tuple(each for each in calls if len(calls) > 1 and _hold_up(lab, [each]))


def in_contract(lab: Lab, calls: Sequence[Call]) -> tuple[Call, ...]:
    """Where the shape function foretells some calls rightly, the others are taken for misuse.

    Neither checks all that it counts on. If it is wrong on every call, that is for the fuzzer to report.
    """
    told = [(call, _inferred(lab, call)) for call in calls]
    foretold = [(call, types) for call, types in told if all(map(_admits, types, call.outputs))]
    return tuple(_hedged(call, types) for call, types in foretold or told)


def _inferred(lab: Lab, call: Call) -> tuple[Type, ...]:
    b = start(Choices.seeded(call.op), lab.target, Settings(runtime="session"), tame=True)
    b.closed = True
    inferred = lab.infer(finish(b, read_call(b, call)))
    nodes = inferred.graph.nodes if inferred else ()
    own = [node.outputs for node in nodes if node.op == call.op]
    return own[-1] if own else tuple(Type(each.dtype, None) for each in call.outputs)


def _admits(told: Type, seen: Type) -> bool:
    return told.admits(seen.shape or ())


def _hedged(call: Call, told: Sequence[Type]) -> Call:
    """A size that the shape function does not know may depend on the free operands, however seldom."""
    if not any(isinstance(each, Given) and each.domain for each in call.operands):
        return call

    def hedged(seen: Type, told: Type) -> Type:
        sizes = seen.shape or ()
        known = told.shape if told.shape and len(told.shape) == len(sizes) else (UNKNOWN,) * len(sizes)
        pairs = zip(sizes, known, strict=True)
        return Type(seen.dtype, tuple(UNKNOWN if other == UNKNOWN else size for size, other in pairs))

    return replace(call, outputs=tuple(map(hedged, call.outputs, told)))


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
        compare(one, another).differs for one, another in zip(first, second, strict=True)
    )


def _is_current(target: Target, call: Call) -> bool:
    """Whether it fits this release's signatures."""
    inner = (each.call for each in call.operands if isinstance(each, Made))
    fits = call.op in target.ops and call.attrs.keys() <= target.ops[call.op].attrs.keys()
    return fits and all(_is_current(target, each) for each in inner)
