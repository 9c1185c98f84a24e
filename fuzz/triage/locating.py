"""Where a compiled case first goes wrong. XLA's result cannot be read as a graph, so experiments must say."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from grapfuzz.corpus.analysis.inlining import inlined
from grapfuzz.corpus.analysis.state import descendants, needs_a_session
from grapfuzz.corpus.calls import QUANTIZED
from grapfuzz.corpus.case import (
    DTYPES,
    FLOATS,
    UNKNOWN,
    Case,
    Graph,
    Node,
    Ref,
    Step,
    Type,
    behind_identities,
    producer,
)
from grapfuzz.corpus.case.edits import fresh_names, on_one_cpu
from grapfuzz.corpus.op_traits import BRANCHES, LEAVES, SIZED_BY_DATA
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.optimizers.xla_kernels import kernel_of
from grapfuzz.oracles.checks.refusals import is_refusal
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import invalidity
from grapfuzz.oracles.lab import Error
from grapfuzz.oracles.rounding.taps import values_seen
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.signs import SHARED_STEPS, failed_check
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.parts import COMPUTE_NOTHING, ending_with, first_wrong, well_formed
from grapfuzz.triage.reduce.bodies import bodies_alone
from grapfuzz.triage.reduce.cuts import cut_at

# In place of the op, for an omission that all kernels share.
ANY = "any"
MOST_FED_ELEMENTS = 1 << 20
_MOST_DEPTH = 4


@dataclass(frozen=True)
class Location:
    # Of as little of the case around the node as still shows the harm, and how that shows it.
    runs: Runs
    divergence: Divergence
    node: Node
    # The top-level node of the whole case that is it, or holds it.
    owner: str
    # The node alone shows it. If not, a start of the graph could not be judged, or it takes several results.
    is_certain: bool

    @cached_property
    def has_dynamic_size(self) -> bool:
        """Whether it needs a size that only the data tell. What could be fed in its place has been."""
        case = self.runs.case
        nodes = (self.runs.inferred or case).graph.nodes
        read = {ref for node in nodes if node.op != "Identity" for ref in node.inputs}
        types = ((node.ref(port), each) for node in nodes for port, each in enumerate(node.outputs))
        # Shapes are inferred at the top level alone, and the inference may reject what runs.
        sources = (node for node in case.walk() if node.op.startswith(SIZED_BY_DATA))
        return any(not node.op.startswith("NonMax") for node in sources) or any(
            ref in read and each.dtype in DTYPES and not each.is_fixed for ref, each in types
        )

    @property
    def is_empty_by_its_bounds(self) -> bool:
        """XLA then puts a constant in the place of what the node gives, whichever op that is."""
        nodes = self.runs.inferred.graph.by_name() if self.runs.inferred else {}
        outputs = nodes[self.node.name].outputs if self.node.name in nodes else ()
        return not self.divergence.message and any({0, UNKNOWN} <= set(each.shape or ()) for each in outputs)

    @property
    def is_in_a_shared_step(self) -> bool:
        return failed_check(self.divergence.log) in SHARED_STEPS and self.runs.case.settings.xla != "cluster"

    @property
    def kernel(self) -> str:
        """What stands for the op in a name."""
        code, _, message = self.divergence.message.partition(": ")
        if self.is_in_a_shared_step:
            return f"{ANY} at {failed_check(self.divergence.log)}"
        is_dynamic = self.has_dynamic_size
        # No compiled code checks that the sizes of run time agree.
        if is_dynamic and invalidity(self.runs):
            return ANY
        if is_dynamic and self.is_empty_by_its_bounds:
            return ANY
        # A kernel checks its operands' shapes, and is shown the bound of a dynamic size for the size itself.
        if is_dynamic and self.divergence.raiser and code != "Internal":
            return ANY
        # What the dynamic padder cannot take fails the same check, whichever op has handed it over.
        if is_dynamic and (check := failed_check(self.divergence.log)):
            return f"{ANY} at {check}"
        # No result goes wrong alone, so the fault lies in how one is handed back twice.
        if is_dynamic and not self.is_certain and _repeats_a_result(self.runs.case):
            return f"{ANY} at repeated result"
        # Clustering takes what does not compile.
        if message and is_refusal(Error(code, message), XLA) and self.runs.case.settings.xla == "cluster":
            return ANY
        return kernel_of(self.node.op, has_dynamic_size=is_dynamic)


def _repeats_a_result(case: Case) -> bool:
    """Or has two that common subexpression elimination makes one."""
    nodes = case.graph.by_name()
    sources = (behind_identities(nodes, ref) for ref in case.graph.results)
    return len({(each.op, each.inputs) for each in sources}) < len(case.graph.results)


class _Search:
    """`runs` always shows the harm."""

    def __init__(self, runs: Runs, divergence: Divergence) -> None:
        self.runs, self.divergence, self._harm = runs, divergence, Experiment.for_harm(divergence.kind)

    def adopt(self, cases: Iterable[Case]) -> bool:
        """The first of them that shows it. One that cannot be judged counts for nothing."""
        for runs in map(self.runs.of, filter(None, map(well_formed, cases))):
            if runs.case == self.runs.case:
                return True
            if isinstance(seen := self._harm.seen_in(runs), Divergence):
                self.runs, self.divergence = runs, seen
                return True
        return False


def locate(runs: Runs, divergence: Divergence) -> Location:
    search, case = _Search(runs, divergence), runs.case
    search.adopt(replace(case, feeds=(feeds,), schedule=(Step("call"),)) for feeds in case.feeds)
    # Only what the differing result, or the node that raises, waits for can be the cause.
    if (last := search.runs.case.graph.by_name().get(search.divergence.node)) and last.op not in LEAVES:
        search.adopt([ending_with(search.runs.case, last)])
    node = first_wrong(search.runs.case, lambda start: search.adopt([start]), search.divergence.raiser)
    is_certain = search.adopt([ending_with(search.runs.case, node)])
    search.adopt(_with_fed_operands(search.runs, node))
    search.adopt(as_compiled(search.runs.case))
    owners = (each.name for each in case.graph.nodes if node.name in (inner.name for inner in each.walk()))
    owner = next(owners, node.name)
    if any(node.bodies()) and search.adopt(_opened(search.runs, node)):
        return dataclasses.replace(locate(search.runs, search.divergence), owner=owner)
    node = search.runs.case.graph.by_name().get(node.name, node)
    place = Location(search.runs, search.divergence, node, owner, is_certain)
    while place.has_dynamic_size and (source := _that_lost_the_size(search, place.node)):
        place = Location(search.runs, search.divergence, source, owner, is_certain)
    return place


def _that_lost_the_size(search: _Search, node: Node) -> Node | None:
    """The operand's node, if a plain op on that operand goes wrong as well.

    A size may look right when its tensor is fetched, and be wrong for any op that reads it.
    """
    case = search.runs.case
    nodes, types = case.graph.by_name(), case.graph.types()
    sized = descendants(
        case.graph, [each.name for each in case.graph.nodes if each.op.startswith(SIZED_BY_DATA)]
    )
    for ref in (
        each for each in dict.fromkeys(node.inputs) if producer(each) in sized and types[each].dtype in DTYPES
    ):
        name, other = next(fresh_names(case)), "float32" if types[ref].dtype == "float64" else "float64"
        # TensorFlow lowers some ops itself, and others through MLIR.
        witnesses = [Node(name, "Cast", (ref,), (Type(other, types[ref].shape),))]
        witnesses += [Node(name, "Abs", (ref,), (types[ref],))] * (types[ref].dtype in FLOATS)
        if search.adopt(replace(case, graph=Graph((*case.graph.nodes, each), (name,))) for each in witnesses):
            return nodes[producer(ref)]
    return None


def in_the_lowering(place: Location) -> Location:
    """Each op is lowered on its own. One that is right on fed operands was handed a wrong one, though that
    looked right when it was fetched: a single complex number passes for a real one."""
    case = place.runs.case
    if place.has_dynamic_size or case.settings.xla == "cluster" or any(place.node.bodies()):
        return place
    if place.node.name not in case.graph.by_name():  # What was left of the case showed it without the node.
        return place
    before, ops = case.graph.ancestors([place.node.name], control=False), place.runs.lab.target.ops
    needed = [node for node in case.graph.nodes if node.name in before and node.op not in COMPUTE_NOTHING]
    is_pure = not any(ops[node.op].stateful or any(node.bodies()) for node in needed)
    # A case holds no quantized value, and so needs these bitcasts either way.
    quantized = {ref for ref, each in case.graph.types().items() if each.dtype in QUANTIZED}
    own = [node for node in needed if node.op != "Bitcast" or quantized.isdisjoint((node.name, *node.inputs))]
    return dataclasses.replace(place, node=own[0]) if own and is_pure else place


def as_compiled(case: Case) -> Iterator[Case]:
    """As one function that must compile, which is the form that most users meet."""
    if not needs_a_session(case):
        settings = replace(case.settings, xla="compile", runtime="function", threads=1, onednn=False)
        yield on_one_cpu(replace(case, settings=settings))


def _opened(runs: Runs, node: Node) -> Iterator[Case]:
    """Each body on its own. Then each in the node's place: XLA compiles an untaken branch too."""
    case = runs.case
    yield from bodies_alone(runs.lab, case, runs.limits)
    for body in node.bodies() if node.op in BRANCHES and node.name in case.graph.by_name() else ():
        whole = replace(body, effects=(*body.effects, *map(producer, body.results)))
        graph = inlined(case.graph, lambda each, whole=whole: whole if each.name == node.name else None)  # type: ignore[misc]
        yield replace(case, graph=replace(graph, effects=(*graph.effects, node.name)))


def _with_fed_operands(runs: Runs, node: Node) -> Iterator[Case]:
    """With inputs in place of what the node reads; then further up, above any dynamic size."""
    case = runs.case
    nodes = case.graph.by_name()
    if node.name not in nodes or all(nodes[producer(ref)].op in LEAVES for ref in node.inputs):
        return
    seen = values_seen(runs.lab, case, MOST_FED_ELEMENTS, runs.limits)
    types = (runs.inferred or case).graph.types()

    def border(depth: int) -> frozenset[str]:
        reached, pending = dict[Ref, bool](), deque((ref, 1) for ref in node.inputs)
        while pending:
            ref, distance = pending.popleft()
            source = nodes[producer(ref)]
            if ref not in reached and source.op not in LEAVES:
                reached[ref] = ref in seen and distance >= depth and (types[ref].is_fixed or not depth)
                pending.extend((each, distance + 1) for each in source.inputs if not reached[ref])
        return frozenset(producer(ref) for ref, is_fed in reached.items() if is_fed)

    unordered = replace(case.graph, nodes=tuple(replace(each, after=()) for each in case.graph.nodes))
    for names in filter(None, dict.fromkeys(map(border, range(_MOST_DEPTH + 1)))):
        yield cut_at(replace(case, graph=unordered), names, seen)
