"""Mutation and crossover of cases, generated or cut from a model. Each keeps a valid case valid."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from grapfuzz.corpus.case import FLOATS, Case, Node, edits
from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.corpus.target import Target
from grapfuzz.generators import focus as focusing
from grapfuzz.generators import growth, hazards
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.building.pinning import pinned
from grapfuzz.generators.features import control
from grapfuzz.generators.focus import UNFOCUSED, Focus
from grapfuzz.generators.generate import generate
from grapfuzz.generators.growth import Plan
from grapfuzz.generators.hazards.edits import rewire
from grapfuzz.generators.mutation import parts, tweaks
from grapfuzz.generators.mutation.reopen import close, reopen
from grapfuzz.generators.mutation.transplant import transplant

MOST_NODES = 150
_MOST_INHERITED = 30
_ATTEMPTS = 8


def mutate(
    case: Case,
    choices: Choices,
    target: Target,
    *,
    focus: Focus = UNFOCUSED,
    rewritten: str = "",
) -> Case:
    """A part of the case with a few changes; or a new case, if no change fits or it is another optimizer's.

    Given `rewritten`, a node at which a rewrite fired, the part is mostly what lies around that node.
    """
    if optimizer_of(case).name != focus.optimizer:
        return generate(choices, target, focus=focus)
    if rewritten and choices.chance(weights.TRANSPLANT):
        with contextlib.suppress(Unfit):
            copies = transplant(case, rewritten, choices, target)
            return _changed(copies, weights.TWEAKS_PER_COPY, weights.TWEAKS, choices, target, focus)
    parent = _trimmed(case, choices)
    mutant = _changed(parent, weights.MUTATIONS_PER_CHILD, weights.MUTATIONS, choices, target, focus)
    return generate(choices, target, focus=focus) if mutant == parent else mutant


def _changed(
    case: Case,
    counts: dict[int, int],
    mutations: dict[str, int],
    choices: Choices,
    target: Target,
    focus: Focus,
) -> Case:
    # A run costs as much as a dozen changes, so it had better test several.
    left = choices.weighted(counts)
    for _ in range(left * _ATTEMPTS):
        with contextlib.suppress(Unfit):
            mutant = _mutant(case, choices.weighted(mutations), choices, target, focus)
            if mutant != case and mutant.size <= MOST_NODES:
                case, left = mutant, left - 1
        if not left:
            break
    return case


def _mutant(case: Case, mutation: str, choices: Choices, target: Target, focus: Focus) -> Case:
    if mutation in tweaks.TWEAKS:
        return tweaks.TWEAKS[mutation](case, choices, target)
    b = reopen(case, choices, target)
    _REBUILDS[mutation](b, case, focusing.draw_plan(choices, case.settings, focus))
    return close(b, case)


def crossover(a: Case, b: Case, choices: Choices, target: Target) -> Case:
    """`a` with a stateless part of `b` grafted on; or a mutant of `a`, if no part fits."""
    host, donor = _trimmed(a, choices), edits.renumber(b)
    for _ in range(_ATTEMPTS):
        builder = reopen(host, choices, target)
        if builder.attempt(partial(_graft, builder, donor)):
            child = close(builder, host)
            if child.size <= MOST_NODES:
                return child
    return mutate(a, choices, target, focus=Focus(optimizer_of(a).name))


def _trimmed(case: Case, choices: Choices) -> Case:
    """A case loses some results, and all that only they need: what is left unchanged has been run before."""
    while case.size > _MOST_INHERITED and len(case.graph.results) > 1:
        kept = choices.shuffled(case.graph.results)[: len(case.graph.results) * 2 // 3]
        case = edits.prune(replace(case, graph=replace(case.graph, results=tuple(kept))))
    return edits.renumber(case)


def _some_part(source: Builder) -> list[Node]:
    return parts.part_before(source, source.choices.pick(parts.ends(source)))


def _graft(b: Builder, donor: Case) -> bool:
    source = reopen(donor, b.choices, b.target)
    b.keep(parts.graft(b, donor, source, _some_part(source)))
    return True


def _replace(b: Builder, old: Value, new: Value, readers: Sequence[Node]) -> None:
    for node in readers:
        rewire(b, node, old, new)
    b.keep(new)


def _readers(b: Builder, value: Value) -> list[Node]:
    return [node for node in b.nodes.values() if value.ref in node.inputs]


def _insert_pattern(b: Builder, case: Case, plan: Plan) -> None:
    b.pool = b.choices.shuffled(b.pool)
    growth.add_pattern(b, plan, 0)


def _grow(b: Builder, case: Case, plan: Plan) -> None:
    b.pool = b.choices.shuffled(b.pool)
    growth.grow(b, plan, b.choices.between(2, 12))


def _apply_hazard(b: Builder, case: Case, plan: Plan) -> None:
    if not hazards.apply(b, case.graph.nodes, [b.values[ref] for ref in case.graph.results]):
        raise Unfit("no hazard fitted")


def _splice(b: Builder, case: Case, plan: Plan) -> None:
    """Put a new op on an edge."""
    fixed = pinned(case, b.target)
    old = b.choices.pick([each for each in b.pool if each.dtype in FLOATS and each.node not in fixed])
    readers = _readers(b, old)
    new = b.op(b.choices.pick(("Neg", "Identity", "Relu", "Abs", "Add", "Mul", "Sub", "Maximum")), old)
    _replace(b, old, new, readers if new.type == old.type else ())


def _wrap(b: Builder, case: Case, plan: Plan) -> None:
    """Move a part into a function, a loop or a branch."""
    part = _some_part(b)
    old = b.values[part[-1].name]
    readers = _readers(b, old)

    def body(inner: Builder, *_: Value) -> Value:
        return parts.copy(inner, part, b.values.__getitem__)

    way = b.choices.below(4)
    if way == 0:
        (new,) = control.call(b, body)
    elif way == 1:
        (new,) = control.loop(b, body, trips=b.choices.between(1, 3))
    elif way == 2:
        (new,) = control.branch(b, b.fed(True, "bool"), [body, None])
    else:
        new = control.switch_merge(b, b.varying(), body, on=b.fed(True, "bool"))
    _replace(b, old, new, readers)


_REBUILDS: dict[str, Callable[[Builder, Case, Plan], None]] = {
    "pattern": _insert_pattern,
    "grow": _grow,
    "hazard": _apply_hazard,
    "splice": _splice,
    "wrap": _wrap,
}
