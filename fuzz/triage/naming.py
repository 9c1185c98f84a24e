"""Name a reduced case by its root cause: the kind, the pass, and what the pass did."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.passes import PASSES
from grapfuzz.coverage.rewrites import SCAFFOLDING, family, rewrites
from grapfuzz.finding import Profile
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import Blame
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
_SHAPE_COMPLAINT = re.compile(r"InvalidArgument: .*(\[[\d,]*\]|dim|[Ss]hape|depth|rank)")


@dataclass(frozen=True)
class Name:
    profile: Profile
    title: str
    # The nodes that the guilty pass rewrote.
    rewritten: tuple[str, ...]


def name(runs: Runs, divergence: Divergence, blame: Blame) -> Name:
    changes, ops = _changes(runs, blame), {node.name: node.op for node in runs.case.walk()}
    # When a pass fails Grappler drops its work, and only the complaint is left to go by.
    marks = () if divergence.kind is Kind.INVALID_GRAPH else tuple(sorted(set(changes.values())))
    # Which check an invalid program loses says nothing of the cause either.
    is_telling = divergence.kind is not Kind.LOST_ERROR and not is_bystander(runs.case, divergence, marks)
    # One missing check of a shape raises as many messages as there are ways to get that shape wrong.
    is_about_shapes = divergence.kind is Kind.ERROR and _SHAPE_COMPLAINT.match(divergence.message)
    detail = Symptom.of(divergence).detail if is_telling and not is_about_shapes else ""
    essence = " ".join(_essence(marks, blame.guilty, has_message=bool(detail)))
    signature = " | ".join(
        filter(None, (divergence.kind.value, blame.guilty, essence, detail or divergence.signal))
    )
    subject = ", ".join(list(dict.fromkeys(ops[each] for each in changes))[:_MOST_IN_TITLE])
    title = f"{blame.guilty} {_HARM[divergence.kind]}" + (f" when it rewrites {subject}" if subject else "")
    return Name(Profile(signature, divergence.kind, blame.cure, marks, detail), title, tuple(changes))


def is_bystander(case: Case, divergence: Divergence, marks: Sequence[str]) -> bool:
    """Whether the op that raised only chokes on a wrong operand that these rewrites have made."""
    raised = next((node for node in case.walk() if node.name == divergence.raiser), None)
    sources = {re.split("[>~]", mark)[0] for mark in marks}
    return divergence.kind is Kind.ERROR and raised is not None and family(raised.op) not in sources


def _essence(marks: Sequence[str], guilty: str, *, has_message: bool) -> list[str]:
    """What all cases of one root cause share. Beside a replacement, which nodes merely vanish varies."""
    replacements = [mark for mark in marks if mark.partition(">")[2]]
    if guilty != "remapper" or not replacements:
        return replacements or list(marks)
    # A fused op takes the place of the last op of its pattern, whichever of the optional ones that is.
    sources, products = (sorted({mark.partition(">")[part] for mark in marks} - {""}) for part in (0, 2))
    products = [each for each in products if "Fused" in each or "Mkl" in each] or products
    return ["+".join([] if has_message else sources) + ">" + "+".join(products)]


def slug(signature: str) -> str:
    """A file name that a person can read, with a hash to keep it apart."""
    kind, guilty, *rest = signature.split(" | ")
    words = dict.fromkeys(re.findall(r"[a-z0-9]+", " ".join(rest[:1]).lower()))
    digest = hashlib.blake2b(signature.encode(), digest_size=3).hexdigest()
    return "-".join([kind, guilty.removesuffix("_optimizer").replace("_", "-"), *list(words)[:3], digest])


def marks_of(runs: Runs) -> dict[str, str]:
    """By node name: its rewrite, or, where Grappler's output is not to be had, the family of its op."""
    pipelines = [node for each in runs.case.datasets.values() for node in each.walk()]
    unseen = pipelines if runs.graph else runs.case.walk()
    return {node.name: family(node.op) for node in unseen if node.op not in SCAFFOLDING} | rewrites(
        runs.case, runs.graph
    )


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
    otherwise = marks_of(runs.without(blame.cure))
    changes = {name: mark for name, mark in marks.items() if mark != otherwise.get(name)}
    # What was rewired or folded mostly follows from another rewrite, and counts only if there is none.
    for lesser in (("~", ">Const"), ("~",)):
        if telling := {name: mark for name, mark in changes.items() if not mark.endswith(lesser)}:
            return telling
    return changes or {node.name: family(node.op) for node in runs.case.walk() if node.op not in SCAFFOLDING}


def _reads_a_dataset(runs: Runs, inputs: tuple[str, ...]) -> bool:
    return any("Dataset" in node.op and node.name in inputs for node in runs.case.walk())
