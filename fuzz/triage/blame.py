"""Which rewrite is behind a divergence: the first that brings it on, as they are switched on one by one."""

import dataclasses
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.corpus.answers import Answer, Unknown
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.coverage.rewrites import SCAFFOLDING
from grapfuzz.findings.cause import Cause
from grapfuzz.oracles.checks.refusals import refusal
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage import plainer
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.search import first_guilty

_MOST_RESTARTS = 4


@dataclass(frozen=True)
class Culprit:
    # A rewrite, or a pass where the rewrite has no switch.
    switch: str
    # The runs in which it shows with all later switches off, and how it shows there.
    alone: Runs
    divergence: Divergence
    # The runs with all else on: with it, and without it.
    harmed: Runs
    cured: Runs


def blame(
    runs: Runs,
    divergence: Divergence,
    harm: Experiment,
    hunches: Sequence[str] = (),
    *,
    cleared: Collection[str] = (),
) -> Culprit | Unknown:
    """A right hunch costs two runs, and a search without one seven or eight. Those `cleared` are left on."""
    switches = runs.optimizer.switches(
        runs.case, runs.lab.target, runs.lab.switches.stubs, runs.optimized.pass_failure
    )
    order = [each for each in switches if each not in runs.side.off and each not in cleared]
    found = _bisected(runs, divergence, harm, order, [*hunches, LOWERING])
    while isinstance(found, Unknown) and (needed := _needed_to_compile(runs, order)):
        order.remove(needed)
        found = _bisected(runs, divergence, harm, order, [LOWERING])
    # A race that spares a few runs leads the search past its cause, to a switch that changes nothing.
    for _ in range(_MOST_RESTARTS):
        if isinstance(found, Unknown) or harm.tries == 1 or not _is_idle(found):
            break
        earlier = order[: order.index(found.switch)]
        found = _bisected(found.alone.without([found.switch]), found.divergence, harm, earlier, [])
    else:
        return Unknown("it comes and goes too freely to be traced")
    if isinstance(found, Unknown):
        return found
    if is_on_data(found) and _needs_no_particular_one(runs, found.switch, harm, order):
        return Unknown("any of tf.data's rewrites brings it on, as the pipeline is then serialized")
    switch = _among_those_of_one_gate(found.switch, found.alone, harm)
    cured = found.cured if found.harmed is runs and switch == found.switch else runs.without([switch])
    return Culprit(switch, found.alone, found.divergence, runs, cured)


def _bisected(
    runs: Runs, divergence: Divergence, harm: Experiment, order: list[str], hunches: list[str]
) -> Culprit | Unknown:
    # By the switches that were off.
    tried, shown = {tuple[str, ...](): runs}, {tuple[str, ...](): divergence}

    def shows_without(off: Sequence[str]) -> Answer:
        tried[tuple(off)] = runs.without(off)
        seen = harm.seen_in(tried[tuple(off)])
        if isinstance(seen, Divergence):
            shown[tuple(off)] = seen
        return seen if isinstance(seen, Unknown) else seen is not None

    switch = first_guilty(order, shows_without, hunches, is_dear=divergence.kind is Kind.HANG)
    if not isinstance(switch, str):
        return Unknown("it stays with every pass off") if switch is None else switch
    later = tuple(order[order.index(switch) + 1 :])
    if not later and harm.shows_again(runs) is not True:
        return Unknown("it did not happen again")
    return Culprit(switch, tried[later], shown[later], runs, tried.get((switch,)) or runs.without([switch]))


def _needs_no_particular_one(runs: Runs, switch: str, harm: Experiment, order: list[str]) -> bool:
    """Whether it also shows with either of two other rewrites of tf.data as the only one."""
    on_data = [each.name for each in runs.optimizer.pipeline if each.data and each.name in order]
    others = [each for each in on_data if each != switch][-2:]
    return len(others) == 2 and all(
        harm.shows(runs.without(set(on_data) - {each})) is True for each in others
    )


def _needed_to_compile(runs: Runs, order: list[str]) -> str | None:
    """A switch without which XLA refuses this case. For the case it is a part of the lowering."""
    passes = order[order.index(LOWERING) + 1 :] if LOWERING in order else []
    needed = first_guilty(passes, lambda off: not refusal(runs.without(off))) if passes else None
    return needed if isinstance(needed, str) else None


def _is_idle(culprit: Culprit) -> bool:
    """Whether the graph can be seen, and is the same without it. Pipelines cannot be seen."""
    alone = culprit.alone
    return bool(alone.graph) and not is_on_data(culprit) and not is_seen_at_work(alone, culprit.switch)


def is_on_data(culprit: Culprit) -> bool:
    return any(each.data and each.name == culprit.switch for each in culprit.alone.optimizer.pipeline)


def first_to_go_wrong(culprit: Culprit, harm: Experiment) -> Culprit:
    """The pipeline runs twice, so a rewrite may be right, and feed one that stands before it and is wrong."""
    alone, optimizer = culprit.alone, culprit.alone.optimizer
    if not optimizer.one_round:
        return culprit
    settings = replace(alone.case.settings, rewriter=alone.case.settings.rewriter | optimizer.one_round)
    once = dataclasses.replace(alone.again(), case=replace(alone.case, settings=settings))
    if harm.shows(once) is not False or not is_seen_at_work(once, culprit.switch):
        return culprit
    other = blame(alone, culprit.divergence, harm, cleared=[culprit.switch])
    if (
        isinstance(other, Unknown)
        or other.switch not in optimizer.rewrites
        or optimizer.rewrites[other.switch].prepares
    ):
        return culprit
    return dataclasses.replace(other, harmed=culprit.harmed, cured=culprit.harmed.without([other.switch]))


def is_seen_at_work(runs: Runs, switch: str) -> bool:
    return wiring(runs) != wiring(runs.without([switch]))


def wiring(runs: Runs) -> set[tuple[str, ...]]:
    return {(node.name, node.op, node.device, *node.inputs) for node in runs.graph}


def bare_cause(culprit: Culprit, op: str = "") -> Cause:
    """Its cause, but for the circumstances. `op` is where a compiled case first goes wrong."""
    optimizer, switch = culprit.alone.optimizer, culprit.switch
    if switch in optimizer.rewrites:
        return Cause(optimizer.pass_of[switch], switch, optimizer=optimizer.name)
    if rewrite := optimizer.passes[switch].only_rewrite:
        return Cause(switch, rewrite, optimizer=optimizer.name)
    if op:
        return Cause(switch, op=op, optimizer=optimizer.name)
    alone = culprit.alone
    # If the pass dies or fails on the case, it may do its work on a plainer one.
    attempts = itertools.chain([alone], map(alone.of, plainer.plainest(alone.case)))
    products = next(filter(None, (_made_by(switch, each) for each in attempts)), set[str]())
    return Cause(switch, makes="+".join(sorted(products)))


def _made_by(name: str, runs: Runs) -> set[str]:
    """Ops that only the optimizer can make stand for one rewrite. Without any switch, others must do."""
    on, off = (
        {node.op for node in runs.lab.optimize(runs.case, side, runs.limits)}
        for side in (runs.side, runs.side.without([name]))
    )
    products = on - off - SCAFFOLDING if off else set()
    private = {op for op in products if op.startswith("_")}
    return private if private or runs.lab.switches.stubs else products


def switch_of(cause: Cause, runs: Runs) -> str:
    return cause.rewrite if cause.rewrite in runs.lab.switches.stubs else cause.guilty


def _among_those_of_one_gate(switch: str, alone: Runs, harm: Experiment) -> str:
    rewrites = alone.optimizer.rewrites
    gate = rewrites[switch].gate if switch in rewrites else None
    others = (each for each in rewrites.values() if each.gate == gate and each.name != switch)
    return next((each.name for each in others if harm.shows(alone.without([each.extends])) is False), switch)
