"""How to tell that a pattern, planted alone, runs on the baseline and makes its own rewrite fire.

A node of the optimized graph reads "op(ops of its inputs) name function". Evidence is an expression: behind a
"+" it matches a node only with the pass on; behind a "-" it matches fewer nodes with the pass on. A rival is
another pass that would make the same change, and is off on both sides.
"""

import itertools
import re

from generating import complaint

from grapfuzz.corpus.optimizers.grappler import GRAPPLER
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.generate import planted
from grapfuzz.generators.patterns import PATTERNS

SEEDS = 120
# A pattern plants near misses too, but its rewrite must fire on a fifth of its cases.
TRIES, LEAST_FIRED = 30, 6

_FLOW = ("cleanup", "data", "function", "loop", "memory")
# The patterns about how values flow, and those about what ops compute.
OF_FLOW = [each for each in PATTERNS if each.build.__module__.split(".")[3] in _FLOW]
OF_OPS = [each for each in PATTERNS if each not in OF_FLOW]


def cases(lab, pattern):
    drawn = (planted(Choices.seeded(seed), lab.target, pattern) for seed in range(SEEDS))
    return filter(None, drawn)


def count(expression, graph):
    ops = {(node.function, node.name): node.op for node in graph}

    def source(node, ref):
        return "^" if ref.startswith("^") else ops.get((node.function, ref.partition(":")[0]), "_Arg")

    lines = (
        f"{node.op}({','.join(source(node, ref) for ref in node.inputs)}) {node.name} {node.function}"
        for node in graph
    )
    return sum(bool(re.search(expression, line)) for line in lines)


def shows_evidence(lab, pattern, case, evidence, rivals):
    sign, expression = evidence[0], evidence[1:]
    side = OPTIMIZED.without(rivals)
    on = lab.run(case, side).graph
    if not on or (sign == "+" and not count(expression, on)):
        return False
    off = lab.run(case, side.without([pattern.pass_name])).graph
    # A run that failed leaves no graph, which lacks every node.
    if sign == "+":
        return bool(off) and not count(expression, off)
    return count(expression, on) < count(expression, off)


def needs_the_switch(lab, pattern, case, rivals):
    """Whether the graph comes out otherwise, and sound, with the pattern's own rewrite off."""
    if pattern.rewrite not in GRAPPLER.rewrites:
        return False
    side = OPTIMIZED.without(rivals)
    on, off = lab.run(case, side), lab.run(case, side.without([pattern.rewrite]))
    looks = [sorted((node.op, *node.inputs) for node in each.graph) for each in (on, off)]
    return bool(on.graph and off.graph and not off.pass_failure and looks[0] != looks[1])


def assert_runs(lab, case):
    assert complaint(lab, case, may_raise=True) is None


def assert_fires(lab, pattern, evidence, rivals=()):
    def shows(case):
        return shows_evidence(lab, pattern, case, evidence, rivals)

    case = next(filter(shows, cases(lab, pattern)), None)
    assert case is not None
    assert_runs(lab, case)
    tried = itertools.islice(cases(lab, pattern), TRIES)
    fired = (case for case in tried if shows(case) or needs_the_switch(lab, pattern, case, rivals))
    assert len(list(itertools.islice(fired, LEAST_FIRED))) == LEAST_FIRED


def unproven(patterns):
    """The rewrites that they aim at, but for those whose switches the catalogue's cases prove."""
    unblamed = GRAPPLER.rewrites.keys() - {each.cause.rewrite for each in catalogue()}
    return sorted(unblamed & {each.rewrite for each in patterns})


def assert_switch_stops(lab, rewrite, patterns, rivals):
    assert any(
        needs_the_switch(lab, pattern, case, rivals.get(pattern.name, ()))
        for pattern in patterns
        if pattern.rewrite == rewrite
        for case in cases(lab, pattern)
    )
