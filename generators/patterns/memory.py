"""The rewrites of memory_optimizer.cc, and the one that makes the sums which it looks for.

The patterns recompute chains of at most eight nodes. Choosing the tensors to swap, and copying them, needs a
GPU, so no pattern reaches that code.
"""

from functools import partial
from typing import Any

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import control, memory, references
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts

_CHEAP = ("Add", "Mul", "Sub", "Neg", "Relu", "Relu6", "Sigmoid", "Square", "Reshape", "Transpose", "Cast")
# Recent releases go by an estimate of an op's cost too.
_COSTLY = ("Tanh", "Softmax", "MatMul", "Tile", "AddN", "BiasAdd", "LeakyRelu", "Cumsum", "Unpack", "Sum")
_BOUNDED = ("Sin", "Cos", "Tanh", "Neg", "Abs", "Softsign")
# Recomputation serves the nodes whose names start so: gradients by default, here the tenth to the nineteenth.
_TARGETS = {"memory_optimizer_target_node_name_scope": "n1"}


@pattern("memory_optimizer", weight=9, trait="ballast", hazards=weights.MANY_HAZARDS)
def scheduling_pass(b: Builder) -> Value:
    """A sum of three terms or more, one of which is live while the estimate of memory peaks."""
    is_large = b.choices.chance(0.2)
    x = memory.large(b, 1 << 16) if is_large else parts.subject(b, "AddN", "Mul", domain=spans.MODEST)
    terms = [parts.step(b, x)]
    later = b.identity(x, [memory.ballast(b, terms)])
    for _ in range(b.choices.between(2, 4)):
        terms.append(parts.mostly(b, parts.step(b, b.choices.pick((later, *terms[1:]))), terms[-1]))
    total = memory.add_up(b, b.choices.shuffled(terms))
    # The rewrite sorts what the sum waits for into what comes before its first term, and what after.
    for each in b.choices.subset([x, later, b.varying()], 0.15):
        b.control(parts.step(b, each), total)
    if b.choices.chance(0.15):  # A second sum, of the same terms or of the first one too.
        total = b.op("Maximum", total, b.op("AddN", [terms[0], *b.choices.shuffled([total, *terms[1:]])[1:]]))
    return memory.summarized(b, total)


@pattern("arithmetic_optimizer", weight=2, trait="large-tensors")
def add_ops_rewrite_of_large_terms(b: Builder) -> Value:
    """Additions that become one AddN, which holds all terms at once unless the scheduling pass splits it."""
    b.draft.concurrent = True
    term = total = memory.large(b, b.choices.pick((1, 2, 4, 4)) << 18)
    op = parts.mostly(b, b.available(*parts.ADDS), "Maximum", "Sub", "Mul")
    for _ in range(b.choices.between(8, 40)):
        term = parts.applied(b, _BOUNDED, term)
        total = parts.commuted(b, op, total, term, 0.2)
    return memory.summarized(b, total)


def _link(b: Builder, x: Value, marks: dict[str, Any], op: str) -> Value:
    made = b.op(op, [x, None] if op == "AddN" else x)
    b.edit(made.node, attrs=b.nodes[made.node].attrs | marks)
    return b.choices.pick(b.outputs(made))


def _forward_and_back(b: Builder, **hints: Any) -> Value:
    """Cheap ops, mostly in a chain, whose results are all read again much later."""
    links = [b.varying("float32", domain=spans.SMALL)]
    for _ in range(parts.mostly(b, b.choices.between(3, 5), 8)):
        x, marks = parts.mostly(b, links[-1], *links), parts.mostly(b, hints, {})
        links.append(parts.first_fit(b, parts.mostly(b, _CHEAP, _COSTLY), partial(_link, b, x, marks)))
    total = b.const(0.5, "float32")
    for link in reversed(links[1:]):
        summed = b.op("Sum", b.op("Cast", link, "float32"), range(link.rank), keep_dims=False)
        swapped = b.choices.pick((0, 1, (0,), (1,), (0, 1)))
        swaps: dict[str, Any] = {"_swap_to_host": swapped} if hints and b.choices.chance(0.5) else {}
        total = b.op("Maximum", summed, total, **swaps)
    return total


@pattern("memory_optimizer", rewriter=PASSES["memory_optimizer"].at("HEURISTICS") | _TARGETS)
def recomputation_rewriting_pass(b: Builder) -> Value:
    return _forward_and_back(b, **parts.mostly(b, {}, {"_recompute_hint": True}))


@pattern(
    "memory_optimizer",
    "RecomputationRewritingPass",
    rewriter=PASSES["memory_optimizer"].at("MANUAL") | _TARGETS,
)
def recomputation_of_hinted_nodes(b: Builder) -> Value:
    return _forward_and_back(b, _recompute_hint=True)


@pattern("memory_optimizer", "SwappingPass", rewriter=PASSES["memory_optimizer"].at("MANUAL"))
def swapping_of_hinted_inputs(b: Builder) -> Value:
    """A value that is read early, and again much later. With no GPU only the search for triggers runs."""
    x = late = parts.step(b, parts.subject(b, "Sub", "Maximum", domain=spans.SMALL))
    for _ in range(b.choices.between(2, 5)):
        late = control.switch_merge(b, late, parts.step) if b.choices.chance(0.1) else parts.step(b, late)
    for _ in range(b.choices.between(1, 3)):
        late = b.op(
            b.choices.pick(("Sub", "Maximum")), x, late, _swap_to_host=parts.mostly(b, 0, (0,), (0, 1))
        )
    return late


@pattern("memory_optimizer", runtime="session")
def relax_assign_nodes(b: Builder) -> Value:
    """Reference variables that take one another's values, perhaps across devices. Each is written once."""
    x = parts.subject(b, "Assign", among=("float32", "float64", "int32", "int64"))
    for _ in range(b.choices.between(1, 3)):
        variable = references.reference(b, x.dtype, x.shape)
        b.edit(variable.handle.node, device=b.choices.pick(("", "CPU:1")))
        with b.on(b.nodes[variable.handle.node].device):
            (written,) = b.effect("Assign", [variable.handle, x], [Type(x.dtype, None)])[1]
        x = parts.chain(b, b.effect("Identity", [written], [x.type], span=x.span)[1][0], parts.step)
    return x
