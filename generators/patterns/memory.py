"""The rewrites of memory_optimizer.cc."""

from typing import Any

from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features import memory
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts

_CHEAP = ("Add", "Mul", "Sub", "Neg", "Relu", "Relu6", "Sigmoid", "Square", "Reshape", "Transpose", "Cast")
# Recomputation serves the nodes whose names start so: gradients by default, here the tenth to the nineteenth.
_TARGETS = {"memory_optimizer_target_node_name_scope": "n1"}


@pattern("memory_optimizer")
def scheduling_pass(b: Builder) -> Value:
    """A sum whose terms become ready at different times, while memory is short."""
    terms = [parts.step(b, parts.subject(b, "AddN", "Mul", domain=spans.MODEST))]
    later = b.identity(b.varying(terms[0].dtype, terms[0].shape), [memory.ballast(b, terms)])
    for _ in range(b.choices.between(2, 4)):
        later = parts.step(b, later)
        terms.append(parts.mostly(b, later, terms[-1]))
    return b.op("AddN", b.choices.shuffled(terms))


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
