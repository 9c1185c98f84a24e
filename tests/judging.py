"""Verdicts that mean what they seem to.

A case that was rejected, that failed anyway or that could not be judged has no divergence either. These
helpers refuse such a case, unless the test names the obstacle that it expects and some words of its reason.
"""

from grapfuzz.corpus.case import producer
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.sorting import Context, sort_out
from grapfuzz.triage.symptom import same_outcome


def obstacles(runs, judgement):
    """All that kept the values of the two sides from being compared, each with its reason."""
    found = {
        "kernel_bug": judgement.kernel_bug,
        "refused": judgement.refused,
        "unknown": "; ".join(each.reason for each in judgement.unknown),
    }
    if judgement.invalid not in found.values():
        found["invalid"] = judgement.invalid
    if not (judgement.invalid or judgement.divergences):
        if all(call.error for call in runs.baseline.calls):
            found["raises"] = str(runs.baseline.calls[0].error)
        elif runs.unpredictable.issuperset(map(producer, runs.case.graph.results)):
            found["by_chance"] = " ".join(node.op for node in runs.case.walk())
    return {name: reason for name, reason in found.items() if reason}


def divergences(runs, **expected):
    judgement = judge(runs)
    found = obstacles(runs, judgement)
    assert found.keys() == expected.keys(), f"the test expects {expected or 'no obstacle'}, and meets {found}"
    for name, words in expected.items():
        assert words in found[name]
    return judgement.divergences


def kinds(runs, **expected):
    return [each.kind for each in divergences(runs, **expected)]


def is_excused(runs, **expected):
    """Whether a difference is no finding. Sides that agree bit for bit would need no excuse."""
    found = divergences(runs, **expected)
    assert not same_outcome(runs.baseline, runs.optimized), "the two sides do not differ"
    return not found


def suspects(lab, case, context=None, **options):
    """Those of a case that goes wrong, all of whose divergences can be traced."""
    runs = Runs(lab, case)
    sorted_out = sort_out(runs, divergences(runs), context or Context(), **options)
    assert sorted_out.suspects and not sorted_out.unjudged, sorted_out.unjudged
    return sorted_out.suspects


def succeeding(lab, case, side=BASELINE, **options):
    """A run in which every call succeeds."""
    seen = lab.run(case, side, **options)
    assert seen.calls, seen.death or seen.rejected
    assert [call.error for call in seen.calls if call.error] == []
    return seen
