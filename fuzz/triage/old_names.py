"""The signature that release 6c7e054 gave a reduced case, which it inferred from the graph's looks.

A user's list of known bugs may hold one that the catalogue lacks. To match it this rule must not change.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from grapfuzz.corpus.analysis.feeds import unfed
from grapfuzz.corpus.case import Case, fed_intermediates, producer
from grapfuzz.corpus.case.edits import graphs, renumber
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import LOOPS, is_dataset
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.coverage.rewrites import SCAFFOLDING, family, rewrites, source_of
from grapfuzz.findings.cause import CONTROL_EDGE, EMPTY, LATER_OUTPUT, PRESERVED
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.plainer import unpreserved
from grapfuzz.triage.symptom import Symptom

# These come about only through control edges, and the rest of a graph has no part in them.
_WITHOUT = (Kind.LOST_EFFECT, Kind.LEAK, Kind.KERNEL_GAP, Kind.OOM)
_REGROUPED = ({"Add", "Sub"}, {"Mul", "Div"})
_EXTREMUM = re.compile(r"(Arg|Segment|UnsortedSegment)?(Max|Min)|MaxPool.*")
# How a fused kernel says that it lacks a feature, whichever pattern led to it.
_REFUSALS = ("Unimplemented", "Aborted")
# In a reduced case these only join branches, hold a body or are waited for.
_SUPPORTS = ("Merge", "Call", "Branch", "While", "Empty")
_HAND_ON = ("Switch", "Split", "Unpack", "IdentityN")


def old_signature(runs: Runs, symptom: Symptom, divergence: Divergence, cure: Sequence[str]) -> str:
    case, kind, guilty = runs.case, divergence.kind, cure[0]
    # When a pass fails Grappler drops its work, so there is no rewrite to be seen.
    touched = _ops_of(case) if kind is Kind.INVALID_GRAPH else _changes(runs, cure)
    changes = _telling(touched)
    fates = tuple(sorted(set(changes.values())))
    # Which check an invalid program loses, or what chokes on a malformed graph, says nothing of the cause.
    is_malformed = kind is Kind.INVALID_GRAPH or (kind is Kind.ERROR and bool(runs.optimized.pass_failure))
    is_telling = not (is_malformed or kind is Kind.LOST_ERROR or _is_bystander(case, divergence, fates))
    detail = symptom.detail if is_telling else ""
    rewired = [name for name, fate in touched.items() if fate.endswith("~")]
    when = _needed_circumstances(runs, symptom, {*changes, *rewired})
    essence = _stage(case, kind, guilty, fates, when) or " ".join(
        _essence(fates, guilty, kernel_refuses=detail.startswith(_REFUSALS))
    )
    parts = (kind.value, guilty, essence, ", ".join(when), detail or divergence.signal)
    return " | ".join(filter(None, parts))


def _circumstances(case: Case, sites: Collection[str], kind: Kind) -> frozenset[str]:
    """Those that hold at any of these nodes."""
    # Anywhere: a rewrite may look through a preserved node, or change only its neighbours.
    found = {PRESERVED} if fed_intermediates(case) else set()
    if kind in _WITHOUT:
        return frozenset(found)
    nodes = case.graph.by_name()
    fetched = [nodes[producer(ref)] for ref in case.graph.results if case.settings.runtime == "session"]
    found.update(PRESERVED for node in fetched if node.op != "Identity" or node.name in sites)
    for graph in graphs(case):
        types = graph.types()
        # Some ops take an empty constant for "none".
        constants = {node.name for node in graph.nodes if node.op == "Const"}
        for node in graph.nodes:
            if any(name in sites for name in node.after) or (node.name in sites and node.after):
                found.add(CONTROL_EDGE)
            for ref in node.inputs if node.name in sites else ():
                if ":" in ref and producer(ref) not in sites:
                    found.add(LATER_OUTPUT)
                if 0 in (types[ref].shape or ()) and ref not in constants:
                    found.add(EMPTY)
    return frozenset(found)


def _needed_circumstances(runs: Runs, symptom: Symptom, sites: Collection[str]) -> tuple[str, ...]:
    """Reduction has removed the needless ones, but it makes a node fetched whenever that does no harm."""
    found = _circumstances(runs.case, sites, symptom.kind)
    unfed_case = unfed(runs.case, {node.name for node in fed_intermediates(runs.case)})
    if PRESERVED in found and symptom.shown_by(runs.of(renumber(unpreserved(unfed_case)))):
        found -= {PRESERVED}
    return tuple(sorted(found))


def _is_bystander(case: Case, divergence: Divergence, fates: Sequence[str]) -> bool:
    """Whether the op that raised only chokes on a wrong operand that these rewrites have made."""
    raised = next((node for node in case.walk() if node.name == divergence.raiser), None)
    sources = set(map(source_of, fates))
    return divergence.kind is Kind.ERROR and raised is not None and family(raised.op) not in sources


def _stage(case: Case, kind: Kind, guilty: str, fates: Sequence[str], when: Sequence[str]) -> str:
    """A few rewrites leave other fates for each op or operand, and so go by their own names."""
    computed_with = {ref for node in case.graph.nodes if node.op != "Identity" for ref in node.inputs}
    if any(node.name not in computed_with for node in fed_intermediates(case)):
        return "FedNode"
    ops = list(_ops_of(case).values())
    if guilty == "constant_folding":
        # It folds with another kernel than the one that would run.
        if kind is Kind.SPECIAL_VALUE and not any(node.op == "Placeholder" for node in case.walk()):
            return "EvaluateNode"
        return "ConstantPushDown" if len(ops) > 1 and any(each.issuperset(ops) for each in _REGROUPED) else ""
    if guilty != "arithmetic_optimizer":
        return ""
    if any(fate.startswith("Pow") for fate in fates):
        return "ConvertPow"
    # Without a circumstance or a special value, it is the op itself that the stage should have left alone.
    has_extremum = any(_EXTREMUM.fullmatch(node.op) for node in case.walk())
    return "MaxOrMinOfMonotonic" if has_extremum and (when or kind is Kind.SPECIAL_VALUE) else ""


def _essence(fates: Sequence[str], guilty: str, *, kernel_refuses: bool) -> list[str]:
    """What all cases of one root cause share. Beside a replacement, which nodes merely vanish varies."""
    replacements = [fate for fate in fates if fate.partition(">")[2]]
    if guilty not in ("remapper", "layout") or not replacements:
        # An op that became another of its family reads the same whether or not Grappler's output was seen.
        return [re.sub(r"^(\w+)>\1$", r"\1", fate) for fate in replacements or fates]
    # A fused op takes the place of the last op of its pattern, whichever of the optional ones that is.
    sources, products = (
        sorted({op for fate in fates for op in fate.partition(">")[part].split("+")} - {""})
        for part in (0, 2)
    )
    products = [each for each in products if "Fused" in each or "Mkl" in each] or products
    # The layout pass treats all ops that have a layout alike.
    return ["+".join([] if kernel_refuses or guilty == "layout" else sources) + ">" + "+".join(products)]


def _fates_of(runs: Runs) -> dict[str, str]:
    """By node name: its rewrite, or, where Grappler's output is not to be had, the family of its op."""
    if not runs.graph:
        return _ops_of(runs.case)
    pipelines = (node for each in runs.case.datasets.values() for node in each.walk())
    unseen = {node.name: family(node.op) for node in pipelines if node.op not in SCAFFOLDING}
    return unseen | rewrites(runs.case, runs.graph)


def _ops_of(case: Case) -> dict[str, str]:
    """By node name, the family of each op that computes something."""
    counting = set(_counting(case))
    nodes = (node for node in case.walk() if node.outputs and node.op not in SCAFFOLDING)
    ops = {node.name: family(node.op) for node in nodes if node.name not in counting}
    return {name: op for name, op in ops.items() if op not in _SUPPORTS} or ops


def _counting(case: Case) -> Iterator[str]:
    """The nodes that count a loop's rounds, which no reduction can take away."""
    for node in case.walk():
        for body in node.bodies() if node.op in LOOPS else ():
            first = body.by_name()[producer(body.results[0])]
            if first.op in ("Add", "AddV2", "Less"):
                yield first.name


def _changes(runs: Runs, cure: Sequence[str]) -> dict[str, str]:
    guilty = cure[0]
    fates = _fates_of(runs)
    if PASSES[guilty].data:
        # The source of a pipeline is any that gives elements.
        stages = {
            node.name
            for node in runs.case.walk()
            if is_dataset(node.op) and _reads_a_dataset(runs, node.inputs)
        }
        return {name: fate for name, fate in fates.items() if name in stages}
    if not runs.graph:
        return fates
    # A fed node is gone from any graph that runs, so nothing tells what else would have become of it.
    fed = {node.name for node in fed_intermediates(runs.case)}
    otherwise = {name: fate for name, fate in _fates_of(runs.without(cure)).items() if name not in fed}
    changes = {name: fate for name, fate in fates.items() if fate != otherwise.get(name)}
    if guilty == "remapper":  # It names a new node after an operand, which is no part of the fusion.
        changes = {name: fate for name, fate in changes.items() if source_of(fate) not in _HAND_ON}
    # The memory optimizer goes by the sizes in the whole graph, so the ops that are left say nothing of it.
    if changes or guilty == "memory_optimizer":
        return changes
    # Without the guilty pass another may do away with the same node, and do it right.
    return {name: fate for name, fate in fates.items() if fate.endswith(">")} or _ops_of(runs.case)


def _telling(changes: dict[str, str]) -> dict[str, str]:
    """What was rewired, folded or left dead mostly follows from another rewrite, so it counts only alone."""
    for lesser in (("~", ">Const", "Switch>"), ("~",)):
        if telling := {name: fate for name, fate in changes.items() if not fate.endswith(lesser)}:
            return telling
    return changes


def _reads_a_dataset(runs: Runs, inputs: tuple[str, ...]) -> bool:
    return any(is_dataset(node.op) and node.name in inputs for node in runs.case.walk())
