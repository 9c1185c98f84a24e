"""Recognize a repeat of a bug that has a name, without reducing it, and look at what it was hiding.

A divergence is a repeat if the bug's rewrites fired in its case, it needs no circumstance that the bug does
not, and it goes away once they are blocked. The case is then judged again with them blocked, so that a common
bug cannot mask a rare one.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import renumber
from grapfuzz.corpus.graph import Graph
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.passes import PASSES
from grapfuzz.coverage.rewrites import family
from grapfuzz.finding import Profile
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.circumstances import EMPTY, circumstances, screened, without
from grapfuzz.triage.naming import is_bystander, marks_of
from grapfuzz.triage.symptom import SHAPES, Symptom

_MOST_ROUNDS = 4
_MOST_GUESSES = 3


class Suspect(Struct, frozen=True):
    """A divergence that was not recognized."""

    case: Case
    divergence: Divergence
    # The rewrites that lie before it, by which the most unusual suspect is triaged first.
    marks: frozenset[str]


@dataclass(frozen=True)
class Sorted:
    repeats: tuple[str, ...]
    suspects: tuple[Suspect, ...]


def sort_out(runs: Runs, divergences: Sequence[Divergence], profiles: Sequence[Profile]) -> Sorted:
    """Split a case's divergences into repeats, by signature, and suspects, one of each symptom."""
    repeats: dict[str, None] = {}
    for _ in range(_MOST_ROUNDS):
        distinct = {Symptom.of(each): each for each in reversed(divergences)}
        found = next(
            (hit for each in reversed(distinct.values()) for hit in _recognized(runs, each, profiles)), None
        )
        if found is None:
            suspects = (
                Suspect(runs.case, each, frozenset(_marks_before(runs, each).values()))
                for each in distinct.values()
            )
            return Sorted(tuple(repeats), tuple(suspects))
        profile, runs, divergences = found
        repeats[profile.signature] = None
    return Sorted(tuple(repeats), ())


def _could_be(profile: Profile, case: Case, divergence: Divergence) -> bool:
    # A wrong tensor may be fetched, or make a later op raise.
    if is_bystander(case, divergence, profile.marks):
        return profile.kind is Kind.WRONG_VALUE or (
            profile.kind is Kind.ERROR and profile.detail in ("", SHAPES)
        )
    if divergence.kind is Kind.INVALID_GRAPH and profile.kind is Kind.ERROR:
        return not profile.detail
    return profile.kind is divergence.kind and profile.detail in ("", Symptom.of(divergence).detail)


def _recognized(
    runs: Runs, divergence: Divergence, profiles: Sequence[Profile]
) -> Iterator[tuple[Profile, Runs, Sequence[Divergence]]]:
    for profile, sites, others in itertools.islice(_guesses(runs, divergence, profiles), _MOST_GUESSES):
        blocked = _blocked(runs, sites, profile)
        remaining = judge(blocked).divergences
        is_mended = not _count(remaining, divergence) or _is_gone(blocked, remaining, runs, divergence)
        if is_mended and not _hinges_on(others, runs, sites, divergence):
            yield profile, blocked, remaining


def _guesses(
    runs: Runs, divergence: Divergence, profiles: Sequence[Profile]
) -> Iterator[tuple[Profile, set[str], frozenset[str]]]:
    """Each profile that fits, the least vague first, with its nodes and the circumstances that it lacks."""
    case, marks = runs.case, _marks_before(runs, divergence)
    # A bug that no rewrite marks is known by its ops.
    labels = [*marks.items(), *((node.name, family(node.op)) for node in case.walk())]
    present = Counter(label for _, label in set(labels))
    for profile in sorted(profiles, key=_vagueness):
        if Counter(profile.marks) <= present and _could_be(profile, case, divergence):
            sites = {name for name, label in labels if label in profile.marks}
            here = circumstances(case, sites, profile.kind)
            if here.issuperset(profile.circumstances):
                yield profile, sites, here.difference(profile.circumstances)


def _hinges_on(others: frozenset[str], runs: Runs, sites: set[str], divergence: Divergence) -> bool:
    """Whether it may need one of these circumstances, and so be another bug of the same rewrite."""
    if not others or EMPTY in others:
        return bool(others)
    plain = runs.of(renumber(without(runs.case, sites, others)))
    return Symptom.of(divergence).shown_by(plain) is None


def _count(divergences: Sequence[Divergence], like: Divergence) -> int:
    return sum(Symptom.of(each) == Symptom.of(like) for each in divergences)


def _is_gone(blocked: Runs, remaining: Sequence[Divergence], runs: Runs, divergence: Divergence) -> bool:
    """Whether this result is mended, though another one is still wrong in the same way."""
    results = [each.partition(":")[0] for each in runs.case.graph.results]
    if divergence.node not in results:
        return False
    same_result = blocked.case.graph.results[results.index(divergence.node)].partition(":")[0]
    return all(each.node != same_result for each in remaining if each.kind is divergence.kind)


def _vagueness(profile: Profile) -> tuple[bool, int, int]:
    return not profile.detail, -len(profile.circumstances), -len(profile.marks)


def _marks_before(runs: Runs, divergence: Divergence) -> dict[str, str]:
    marks, case = marks_of(runs), runs.case
    is_a_value = divergence.node and not divergence.message
    if not is_a_value or case.variables or case.datasets:
        return marks
    before = case.graph.ancestors([divergence.node])
    inside = Graph(tuple(node for node in case.graph.nodes if node.name in before), ())
    return {node.name: marks[node.name] for node in inside.walk() if node.name in marks}


def _blocked(runs: Runs, sites: set[str], profile: Profile) -> Runs:
    looks_at_no_operand = (
        PASSES[profile.cure[0]].data
        or profile.kind in (Kind.OOM, Kind.LEAK)
        or "memory_optimizer" in profile.cure
    )
    return (
        runs.without(profile.cure) if looks_at_no_operand else runs.of(renumber(screened(runs.case, sites)))
    )
