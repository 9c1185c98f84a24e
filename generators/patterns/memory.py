"""The rewrites of memory_optimizer.cc, and the one that makes the sums which it looks for."""

from typing import Any

from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import memory
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts

_CHEAP = ("Add", "Mul", "Sub", "Neg", "Relu", "Relu6", "Sigmoid", "Square", "Reshape", "Transpose", "Cast")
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
    return memory.summarized(b, memory.add_up(b, b.choices.shuffled(terms)))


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


def _forward_and_back(b: Builder, **hints: Any) -> Value:
    """A chain of cheap ops whose links are all read again much later."""
    links = [b.varying("float32", domain=spans.SMALL)]
    for _ in range(b.choices.between(3, 5)):
        links.append(parts.first_fit(b, _CHEAP, lambda op: b.op(op, links[-1], **hints)))
    total = b.const(0.5, "float32")
    for link in reversed(links[1:]):
        summed = b.op("Sum", b.op("Cast", link, "float32"), range(link.rank), keep_dims=False)
        swaps: dict[str, Any] = (
            {"_swap_to_host": (b.choices.below(2),)} if hints and b.choices.chance(0.5) else {}
        )
        total = b.op("Maximum", summed, total, **swaps)
    return total


@pattern("memory_optimizer", rewriter=PASSES["memory_optimizer"].at("HEURISTICS") | _TARGETS)
def recomputation_rewriting_pass(b: Builder) -> Value:
    return _forward_and_back(b)


@pattern(
    "memory_optimizer",
    "RecomputationRewritingPass",
    rewriter=PASSES["memory_optimizer"].at("MANUAL") | _TARGETS,
)
def recomputation_of_hinted_nodes(b: Builder) -> Value:
    return _forward_and_back(b, _recompute_hint=True)
