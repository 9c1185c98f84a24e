"""Name a reduced case by its root cause: the kind, the pass, and what the pass did."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import renumber
from grapfuzz.corpus.feeds import fed_intermediates
from grapfuzz.corpus.graph import producer
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.passes import PASSES
from grapfuzz.corpus.state import LOOPS
from grapfuzz.coverage.rewrites import SCAFFOLDING, family, rewrites, source_of
from grapfuzz.finding import Profile
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import Blame
from grapfuzz.triage.circumstances import (
    CONTROL_EDGE,
    EMPTY,
    LATER_OUTPUT,
    PRESERVED,
    circumstances,
    without,
)
from grapfuzz.triage.symptom import Symptom

_HARM = {
    Kind.WRONG_VALUE: "returns a wrong value",
    Kind.LOST_EFFECT: "skips an assertion or a variable update",
    Kind.CRASH: "crashes",
    Kind.HANG: "hangs",
    Kind.LEAK: "leaks a resource from call to call",
    Kind.ERROR: "makes a valid graph fail",
    Kind.KERNEL_GAP: "inserts an op without a kernel",
    Kind.OOM: "runs out of memory",
    Kind.DEVICE: "returns a wrong value on one device",
    Kind.PRECISION: "loses all precision",
    Kind.SPECIAL_VALUE: "changes a NaN, an infinity or a signed zero",
    Kind.LOST_ERROR: "hides the error of an invalid graph",
    Kind.INVALID_GRAPH: "fails silently",
}
_MOST_IN_TITLE = 3
_REGROUPED = ({"Add", "Sub"}, {"Mul", "Div"})
_EXTREMUM = re.compile(r"(Arg|Segment|UnsortedSegment)?(Max|Min)|MaxPool.*")
# How a fused kernel says that it lacks a feature, whichever pattern led to it.
_REFUSALS = ("Unimplemented", "Aborted")
_IN_WORDS = {
    LATER_OUTPUT: "an op's later output",
    CONTROL_EDGE: "a control edge",
    EMPTY: "an empty tensor",
    PRESERVED: "a node that a Session fetches or feeds",
}
# In a reduced case these only join branches, hold a body or are waited for.
_SUPPORTS = ("Merge", "Call", "Branch", "While", "Empty")
_HAND_ON = ("Switch", "Split", "Unpack", "IdentityN")


@dataclass(frozen=True)
class Named:
    """A reduced case, and all that triage has learnt of it."""

    case: Case
    symptom: Symptom
    blame: Blame
    profile: Profile
    title: str
    # The nodes that the guilty pass rewrote.
    rewritten: tuple[str, ...]


def name(runs: Runs, symptom: Symptom, divergence: Divergence, blame: Blame) -> Named:
    case, kind = runs.case, divergence.kind
    # When a pass fails Grappler drops its work, so there is no rewrite to be seen.
    touched = ops_of(case) if kind is Kind.INVALID_GRAPH else _changes(runs, blame)
    changes = _telling(touched)
    marks = tuple(sorted(set(changes.values())))
    # Which check an invalid program loses, or what chokes on a malformed graph, says nothing of the cause.
    is_malformed = kind is Kind.INVALID_GRAPH or (kind is Kind.ERROR and bool(runs.optimized.pass_failure))
    is_telling = not (is_malformed or kind is Kind.LOST_ERROR or is_bystander(case, divergence, marks))
    detail = symptom.detail if is_telling else ""
    rewired = [name for name, mark in touched.items() if mark.endswith("~")]
    when = _needed_circumstances(runs, symptom, {*changes, *rewired})
    essence = _stage(case, kind, blame.guilty, marks, when) or " ".join(
        _essence(marks, blame.guilty, kernel_refuses=detail.startswith(_REFUSALS))
    )
    parts = (kind.value, blame.guilty, essence, ", ".join(when), detail or divergence.signal)
    profile = Profile(
        " | ".join(filter(None, parts)), kind, blame.cure, _up_to_twice(changes.values()), detail, when
    )
    return Named(
        case, symptom, blame, profile, _title(case, changes, kind, blame.guilty, when), tuple(changes)
    )


def _up_to_twice(marks: Iterable[str]) -> tuple[str, ...]:
    """Two ops that cancel out are another rewrite than one that vanishes."""
    return tuple(sorted(mark for mark, count in Counter(marks).items() for _ in range(min(count, 2))))


def _needed_circumstances(runs: Runs, symptom: Symptom, sites: Collection[str]) -> tuple[str, ...]:
    """Reduction has removed the needless ones, but it makes a node fetched whenever that does no harm."""
    found = circumstances(runs.case, sites, symptom.kind)
    if PRESERVED in found and symptom.shown_by(runs.of(renumber(without(runs.case, sites, [PRESERVED])))):
        found -= {PRESERVED}
    return tuple(sorted(found))


def _title(case: Case, changed: Iterable[str], kind: Kind, guilty: str, when: Sequence[str]) -> str:
    ops = {node.name: node.op for node in case.walk()}
    subject = ", ".join(list(dict.fromkeys(ops[each] for each in changed))[:_MOST_IN_TITLE])
    title = f"{guilty} {_HARM[kind]}" + (f" when it rewrites {subject}" if subject else "")
    return title + (" with " + " and ".join(_IN_WORDS[each] for each in when) if when else "")


def is_bystander(case: Case, divergence: Divergence, marks: Sequence[str]) -> bool:
    """Whether the op that raised only chokes on a wrong operand that these rewrites have made."""
    raised = next((node for node in case.walk() if node.name == divergence.raiser), None)
    sources = set(map(source_of, marks))
    return divergence.kind is Kind.ERROR and raised is not None and family(raised.op) not in sources


def _stage(case: Case, kind: Kind, guilty: str, marks: Sequence[str], when: Sequence[str]) -> str:
    """A few rewrites leave other marks for each op or operand, and so go by their own names."""
    computed_with = {ref for node in case.graph.nodes if node.op != "Identity" for ref in node.inputs}
    if any(node.name not in computed_with for node in fed_intermediates(case)):
        return "FedNode"
    ops = list(ops_of(case).values())
    if guilty == "constant_folding":
        # It folds with another kernel than the one that would run.
        if kind is Kind.SPECIAL_VALUE and not any(node.op == "Placeholder" for node in case.walk()):
            return "EvaluateNode"
        return "ConstantPushDown" * (len(ops) > 1 and any(each.issuperset(ops) for each in _REGROUPED))
    if guilty != "arithmetic_optimizer":
        return ""
    if any(mark.startswith("Pow") for mark in marks):
        return "ConvertPow"
    # Without a circumstance or a special value, it is the op itself that the stage should have left alone.
    has_extremum = any(_EXTREMUM.fullmatch(node.op) for node in case.walk())
    return "MaxOrMinOfMonotonic" * (has_extremum and (bool(when) or kind is Kind.SPECIAL_VALUE))


def _essence(marks: Sequence[str], guilty: str, *, kernel_refuses: bool) -> list[str]:
    """What all cases of one root cause share. Beside a replacement, which nodes merely vanish varies."""
    replacements = [mark for mark in marks if mark.partition(">")[2]]
    if guilty not in ("remapper", "layout") or not replacements:
        # An op that became another of its family reads the same whether or not Grappler's output was seen.
        return [re.sub(r"^(\w+)>\1$", r"\1", mark) for mark in replacements or marks]
    # A fused op takes the place of the last op of its pattern, whichever of the optional ones that is.
    sources, products = (
        sorted({op for mark in marks for op in mark.partition(">")[part].split("+")} - {""})
        for part in (0, 2)
    )
    products = [each for each in products if "Fused" in each or "Mkl" in each] or products
    # The layout pass treats all ops that have a layout alike.
    return ["+".join([] if kernel_refuses or guilty == "layout" else sources) + ">" + "+".join(products)]


def slug(signature: str) -> str:
    """A file name that a person can read, with a hash to keep it apart."""
    kind, guilty, *rest = signature.split(" | ")
    words = dict.fromkeys(re.findall(r"[a-z0-9]+", " ".join(rest[:1]).lower()))
    digest = hashlib.blake2b(signature.encode(), digest_size=3).hexdigest()
    return "-".join([kind, guilty.removesuffix("_optimizer").replace("_", "-"), *list(words)[:3], digest])


def marks_of(runs: Runs) -> dict[str, str]:
    """By node name: its rewrite, or, where Grappler's output is not to be had, the family of its op."""
    if not runs.graph:
        return ops_of(runs.case)
    pipelines = (node for each in runs.case.datasets.values() for node in each.walk())
    unseen = {node.name: family(node.op) for node in pipelines if node.op not in SCAFFOLDING}
    return unseen | rewrites(runs.case, runs.graph)


def ops_of(case: Case) -> dict[str, str]:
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
            yield from [first.name] * (first.op in ("Add", "AddV2", "Less"))


def _changes(runs: Runs, blame: Blame) -> dict[str, str]:
    marks = marks_of(runs)
    if PASSES[blame.guilty].data:
        # The source of a pipeline is any that gives elements.
        stages = {
            node.name
            for node in runs.case.walk()
            if "Dataset" in node.op and _reads_a_dataset(runs, node.inputs)
        }
        return {name: mark for name, mark in marks.items() if name in stages}
    if not runs.graph:
        return marks
    # A fed node is gone from any graph that runs, so nothing tells what else would have become of it.
    fed = {node.name for node in fed_intermediates(runs.case)}
    otherwise = {name: mark for name, mark in marks_of(runs.without(blame.cure)).items() if name not in fed}
    changes = {name: mark for name, mark in marks.items() if mark != otherwise.get(name)}
    if blame.guilty == "remapper":  # It names a new node after an operand, which is no part of the fusion.
        changes = {name: mark for name, mark in changes.items() if source_of(mark) not in _HAND_ON}
    # The memory optimizer goes by the sizes in the whole graph, so the ops that are left say nothing of it.
    if changes or blame.guilty == "memory_optimizer":
        return changes
    # Without the guilty pass another may do away with the same node, and do it right.
    return {name: mark for name, mark in marks.items() if mark.endswith(">")} or ops_of(runs.case)


def _telling(changes: dict[str, str]) -> dict[str, str]:
    """What was rewired, folded or left dead mostly follows from another rewrite, so it counts only alone."""
    for lesser in (("~", ">Const", "Switch>"), ("~",)):
        if telling := {name: mark for name, mark in changes.items() if not mark.endswith(lesser)}:
            return telling
    return changes


def _reads_a_dataset(runs: Runs, inputs: tuple[str, ...]) -> bool:
    return any("Dataset" in node.op and node.name in inputs for node in runs.case.walk())
