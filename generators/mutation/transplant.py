"""The nodes at which a rewrite fired, taken for a pattern: planted anew, in other places and hazards.

Many rewrites fire only on what another has left, and so no written pattern aims at them. Blind generation
meets each of those once in a long while, and would never cross it with the hazards.
"""

from functools import partial

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, producer
from grapfuzz.corpus.target import Target
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder, Unfit
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.finish import finish
from grapfuzz.generators.generate import start
from grapfuzz.generators.mutation import parts
from grapfuzz.generators.mutation.reopen import reopen
from grapfuzz.generators.pattern import Pattern, plant


def transplant(case: Case, rewritten: str, choices: Choices, target: Target) -> Case:
    """A case with the same settings, and a few copies of what lies around the node. May be Unfit."""
    source = reopen(case, choices, target)
    owner = choices.pick(
        [node.name for node in case.graph.nodes if any(each.name == rewritten for each in node.walk())]
    )
    b = start(choices, target, replace(case.settings, threads=1), tame=not choices.chance(weights.WILD_COPY))
    for _ in range(weights.MOST_COPIES):
        if b.draft.named < weights.COPIED_NODES:
            b.attempt(partial(plant, b, _around(case, source, owner)))
    if not b.sinks():
        raise Unfit("no copy fitted")
    return finish(b)


def _around(case: Case, source: Builder, rewritten: str) -> Pattern:
    """What a rewrite matches may lie on either side of the node that it changes."""
    ends, last, depth = parts.ends(source), rewritten, source.choices.between(1, 3)
    for _ in range(source.choices.between(1, 2)):
        readers = [
            name
            for name in ends
            if source.nodes[name].op != "Identity" and last in map(producer, source.nodes[name].inputs)
        ]
        if readers:
            last, depth = source.choices.pick(readers), depth + 1
    if last not in ends or not parts.is_movable(source, source.nodes[rewritten]):
        raise Unfit("the node cannot be moved")
    part = parts.part_before(source, last, depth)
    return Pattern(rewritten, "", lambda b: parts.graft(b, case, source, part), hazards=weights.MANY_HAZARDS)
