"""Mutation and crossover of cases, generated or cut from a model. Each keeps a valid case valid."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from grapfuzz.corpus import edits
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.graph import Node, producer
from grapfuzz.corpus.target import Target
from grapfuzz.corpus.tensor import DTYPES, FLOATS
from grapfuzz.generators import focus as focusing
from grapfuzz.generators import growth, hazards, weights
from grapfuzz.generators.builder import Builder, Unfit, Value
from grapfuzz.generators.choices import Choices
from grapfuzz.generators.features import control
from grapfuzz.generators.generate import generate
from grapfuzz.generators.growth import Plan
from grapfuzz.generators.hazards.edits import rewire
from grapfuzz.generators.mutation import tweaks
from grapfuzz.generators.mutation.reopen import close, is_effect, reopen

MOST_NODES = 150
_MOST_INHERITED = 30
_ATTEMPTS = 8
_MOST_COPIED = 30


def mutate(case: Case, choices: Choices, target: Target, *, focus: Sequence[str] = ()) -> Case:
    """A part of the case with a few changes; or a new case, if no change fits."""
    mutant = parent = _trimmed(case, choices)
    wanted = focusing.expanded(focus)
    # A run costs as much as a dozen changes, so it had better test several.
    for _ in range(choices.weighted(weights.MUTATIONS_PER_CHILD)):
        mutant = _changed(mutant, choices, target, wanted)
    return generate(choices, target, focus=focus) if mutant == parent else mutant


def _changed(case: Case, choices: Choices, target: Target, wanted: frozenset[str]) -> Case:
    for _ in range(_ATTEMPTS):
        name = choices.weighted(weights.MUTATIONS)
        try:
            if name in tweaks.TWEAKS:
                mutant = tweaks.TWEAKS[name](case, choices, target)
            else:
                b = reopen(case, choices, target)
                _REBUILDS[name](b, case, focusing.draw_plan(choices, target, wanted))
                mutant = close(b, case)
        except Unfit:
            continue
        if mutant != case and _size(mutant) <= MOST_NODES:
            return mutant
    return case


def crossover(a: Case, b: Case, choices: Choices, target: Target) -> Case:
    """`a` with a stateless part of `b` grafted on; or a mutant of `a`, if no part fits."""
    host, donor = _trimmed(a, choices), edits.renumber(b)
    for _ in range(_ATTEMPTS):
        builder = reopen(host, choices, target)
        if builder.attempt(partial(_graft, builder, donor)):
            child = close(builder, host)
            if _size(child) <= MOST_NODES:
                return child
    return mutate(a, choices, target)


def _size(case: Case) -> int:
    return sum(1 for _ in case.walk())


def _trimmed(case: Case, choices: Choices) -> Case:
    """A case loses some results, and all that only they need: what is left unchanged has been run before."""
    while _size(case) > _MOST_INHERITED and len(case.graph.results) > 1:
        kept = choices.shuffled(case.graph.results)[: len(case.graph.results) * 2 // 3]
        case = edits.prune(replace(case, graph=replace(case.graph, results=tuple(kept))))
    return edits.renumber(case)


def _part(source: Builder) -> list[Node]:
    """Some stateless nodes that end in a plain value, in running order."""

    def is_movable(node: Node) -> bool:
        is_plain = all(source.values[ref].dtype in DTYPES for ref in node.inputs)
        is_steady = node.name not in source.gated and node.op not in ("Merge", "Exit", "Switch", "Empty")
        has_value = bool(node.inputs) or node.op == "Const"
        return is_plain and is_steady and has_value and not is_effect(node, source.target)

    last = source.choices.pick([each for each in source.pool if is_movable(source.nodes[each.node])])
    names, pending = {last.node}, [last.node]
    while pending and len(names) < _MOST_COPIED:
        for name in map(producer, source.nodes[pending.pop(0)].inputs):
            if name not in names and is_movable(source.nodes[name]):
                names.add(name)
                pending.append(name)
    return [node for node in source.nodes.values() if node.name in names]


def _copy(b: Builder, part: Sequence[Node], outside: Callable[[str], Value]) -> Value:
    """Build the nodes again, with `outside` for what they read from elsewhere. Gives the last one's value."""
    values: dict[str, Value] = {}
    for node in part:
        inputs = [values.get(ref) or values.setdefault(ref, outside(ref)) for ref in node.inputs]
        attrs: dict[str, Any] = node.attrs
        outputs = b.emit_all(node.op, inputs, node.outputs, **attrs)[1]
        values.update((node.ref(port), each) for port, each in enumerate(outputs))
    return values[part[-1].name]


def _graft(b: Builder, donor: Case) -> bool:
    source = reopen(donor, b.choices, b.target)
    part = _part(source)
    is_free = not any(map(tweaks.is_touchy, part))

    def outside(ref: str) -> Value:
        value = source.values[ref]
        if is_free and value.dtype in FLOATS and value.is_plain:
            return b.operand(value.dtype, value.shape)
        if ref not in donor.feeds[0]:
            raise Unfit("nothing can stand in for this value")
        return b.feed([feeds[ref] for feeds in donor.feeds], value.span)

    if any(node.op not in b.target.ops for each in part for body in each.bodies() for node in body.walk()):
        raise Unfit("the target lacks an op")
    if "XLA" in b.home and any(any(node.bodies()) for node in part):
        raise Unfit("the bodies were made for another device")
    b.keep(_copy(b, part, outside))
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
    fixed = tweaks.pinned(case)
    old = b.choices.pick([each for each in b.pool if each.dtype in FLOATS and each.node not in fixed])
    readers = _readers(b, old)
    new = b.op(b.choices.pick(("Neg", "Identity", "Relu", "Abs", "Add", "Mul", "Sub", "Maximum")), old)
    _replace(b, old, new, readers if new.type == old.type else ())


def _wrap(b: Builder, case: Case, plan: Plan) -> None:
    """Move a part into a function, a loop or a branch."""
    part = _part(b)
    old = b.values[part[-1].name]
    readers = _readers(b, old)

    def body(inner: Builder, *_: Value) -> Value:
        return _copy(inner, part, b.values.__getitem__)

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
