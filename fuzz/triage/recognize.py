"""Recognize a repeat of a bug that has a name, without reducing it, and look at what it was hiding.

A divergence is a repeat if the bug's rewrites fired in its case, and it goes away once they are blocked.
The case is then judged again with them blocked, so that a common bug cannot mask a rare one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import map_graphs, renumber
from grapfuzz.corpus.graph import Graph, Node
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.passes import PASSES, switch_off
from grapfuzz.corpus.tensor import DTYPES
from grapfuzz.coverage.rewrites import SCAFFOLDING, family
from grapfuzz.finding import Profile
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.naming import is_bystander, marks_of
from grapfuzz.triage.symptom import Symptom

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
        return profile.kind is Kind.WRONG_VALUE or (profile.kind is Kind.ERROR and not profile.detail)
    return profile.kind is divergence.kind and profile.detail in ("", Symptom.of(divergence).detail)


def _recognized(
    runs: Runs, divergence: Divergence, profiles: Sequence[Profile]
) -> Iterator[tuple[Profile, Runs, Sequence[Divergence]]]:
    marks = _marks_before(runs, divergence)
    # A bug that no rewrite marks is known by its ops.
    ops = {node.name: family(node.op) for node in runs.case.walk() if node.op not in SCAFFOLDING}
    present = {*marks.values(), *ops.values()}
    guesses = sorted(
        (
            each
            for each in profiles
            if present.issuperset(each.marks) and _could_be(each, runs.case, divergence)
        ),
        key=_vagueness,
    )
    for profile in guesses[:_MOST_GUESSES]:
        sites = {name for names in (marks, ops) for name, mark in names.items() if mark in profile.marks}
        blocked = runs.of(_blocked(runs.case, sites, profile))
        judgement = judge(blocked)
        if _count(judgement.divergences, divergence) == 0 or _is_gone(
            blocked, judgement.divergences, runs, divergence
        ):
            yield profile, blocked, judgement.divergences


def _count(divergences: Sequence[Divergence], like: Divergence) -> int:
    return sum(Symptom.of(each) == Symptom.of(like) for each in divergences)


def _is_gone(blocked: Runs, remaining: Sequence[Divergence], runs: Runs, divergence: Divergence) -> bool:
    """Whether this result is mended, though another one is still wrong in the same way."""
    results = [each.partition(":")[0] for each in runs.case.graph.results]
    if divergence.node not in results:
        return False
    same_result = blocked.case.graph.results[results.index(divergence.node)].partition(":")[0]
    return all(each.node != same_result for each in remaining if each.kind is divergence.kind)


def _vagueness(profile: Profile) -> tuple[bool, int]:
    return not profile.detail, -len(profile.marks)


def _marks_before(runs: Runs, divergence: Divergence) -> dict[str, str]:
    marks, case = marks_of(runs), runs.case
    is_a_value = divergence.node and not divergence.message
    if not is_a_value or case.variables or case.datasets:
        return marks
    before = case.graph.ancestors([divergence.node])
    inside = Graph(tuple(node for node in case.graph.nodes if node.name in before), ())
    return {node.name: marks[node.name] for node in inside.walk() if node.name in marks}


def _blocked(case: Case, sites: set[str], profile: Profile) -> Case:
    """The case with an opaque identity on each input of these nodes, so that no rewrite matches across it."""
    if (
        PASSES[profile.cure[0]].data
        or profile.kind in (Kind.OOM, Kind.LEAK, Kind.INVALID_GRAPH)
        or "memory_optimizer" in profile.cure
    ):
        return switch_off(case, profile.cure)  # These rewrites look at no operand.

    def in_graph(graph: Graph) -> Graph:
        types, nodes = graph.types(), []
        for node in graph.nodes:
            inputs = list(node.inputs)
            for index, ref in enumerate(
                inputs if node.name in sites and not node.op.endswith("Merge") else ()
            ):
                if types[ref].dtype in DTYPES:
                    inputs[index] = f"{node.name}_{index}"
                    nodes.append(
                        Node(inputs[index], "GuaranteeConst", (ref,), (types[ref],), device=node.device)
                    )
            nodes.append(replace(node, inputs=tuple(inputs)))
        return replace(graph, nodes=tuple(nodes))

    return renumber(map_graphs(case, in_graph))
