"""Where to look inside a model, and the model with those tensors among its results.

A model's outputs hide most of what goes wrong in it: behind an argmax, beside larger values, or within the
rounding of a deep network. So the tensors around each rewritten region and each decision are fetched too.

A fetch can keep a rewrite from firing, so fetches that change the optimized graph are dropped. XLA leaves
no graph to read, so under XLA the watched tensors are those of the decisions (ops that rounding can flip),
of ops whose result is not fully specified, and the operands of `Concat` and `Pack`.
"""

from collections import Counter
from collections.abc import Collection, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from grapfuzz.corpus.analysis.deadness import cannot_be_fetched
from grapfuzz.corpus.analysis.folding import foldable
from grapfuzz.corpus.analysis.inlining import without_calls
from grapfuzz.corpus.analysis.state import on_changing_state
from grapfuzz.corpus.case import INEXACT, VALUE_DTYPES, Case, Graph, Node, Ref, Type, port, producer
from grapfuzz.corpus.case.edits import fresh_names, map_bodies, with_fetches
from grapfuzz.corpus.op_traits import CALLS, PLUMBING, decides, gives_reference
from grapfuzz.coverage.rewrites import sources_of
from grapfuzz.oracles.lab import FlatNode
from grapfuzz.oracles.rounding.unspecified import may_be_open

# XLA may be a little off beside a tensor's largest element, so what is joined is compared on its own.
_JOINS = ("Concat", "ConcatV2", "Pack")
_CHAINS = ({"Add", "AddV2", "AddN", "Sub"}, {"Mul", "RealDiv"}, {"Reshape"})


@dataclass(frozen=True)
class Layout:
    """A model's graph with its calls written out. Its nodes keep their names, which `renumber` gave."""

    case: Case

    @cached_property
    def graph(self) -> Graph:
        # Grappler leaves a compiled function alone.
        return without_calls(self.case.graph, compiled_too=bool(self.case.settings.xla), scoped=False)

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return self.graph.by_name()

    @cached_property
    def types(self) -> dict[Ref, Type]:
        return self.graph.types()

    @cached_property
    def enclosed(self) -> set[str]:
        return cannot_be_fetched(self.graph)

    @cached_property
    def stateful(self) -> set[str]:
        return on_changing_state(self.graph)

    @cached_property
    def flipping(self) -> set[str]:
        return {node.name for node in self.graph.nodes if may_flip(node, self.types)}

    @cached_property
    def decisions(self) -> set[str]:
        """The nodes whose results may hide a wrong operand."""
        return self.flipping.union(node.name for node in self.graph.nodes if _selects(node))

    @cached_property
    def foldable(self) -> set[str]:
        return foldable(self.graph)

    @cached_property
    def edges(self) -> list[tuple[Ref, Node]]:
        """Each tensor that can be watched, with each op that reads it. Identities are looked through."""
        sources: dict[Ref, Ref] = {}
        found = []
        for node in self.graph.nodes:
            inputs = [sources.get(ref, ref) for ref in node.inputs]
            if node.op == "Identity":
                sources[node.name] = inputs[0]
            else:
                found += [(ref, node) for ref in inputs if self._can_be_watched(ref)]
        return found

    @cached_property
    def readers(self) -> Counter[str]:
        return Counter(producer(ref) for ref, _ in self.edges)

    @cached_property
    def twins(self) -> dict[str, str]:
        """For each node the first that computes the same. Which of them Grappler keeps is chance."""
        first: dict[Hashable, str] = {}
        twins: dict[str, str] = {}
        for node in self.graph.nodes:
            inputs = ((twins.get(producer(ref)), port(ref)) for ref in node.inputs)
            is_own = any(node.bodies()) or not (node.inputs or node.op == "Const")
            twins[node.name] = first.setdefault(
                node.name if is_own else (node.op, *inputs, *node.attrs.items()), node.name
            )
        return twins

    def _can_be_watched(self, ref: Ref) -> bool:
        source = self.nodes[producer(ref)]
        is_given = source.op in ("Const", "Placeholder") or (
            source.op == "ReadVariableOp" and source.name not in self.stateful
        )
        is_a_value = self.types[ref].dtype in VALUE_DTYPES and not gives_reference(source.op)
        return is_a_value and not is_given and source.name not in self.enclosed


def may_flip(node: Node, types: Mapping[Ref, Type]) -> bool:
    """Whether two right runs may get results from it that are a whole step apart."""
    return decides(node, [types[ref] for ref in node.inputs]) or may_be_open(node)


def _selects(node: Node) -> bool:
    """On integers too, these give the same for many wrong operands."""
    return node.op.startswith(("ArgMax", "ArgMin", "TopK", "Less", "Greater", "Equal", "NotEqual"))


def around_decisions(layout: Layout, readers: Container[str]) -> list[Ref]:
    """Of what these nodes read. It serves where the optimizer's result cannot be read as a graph."""

    def is_wanted(ref: Ref, reader: Node) -> bool:
        is_joined = reader.op in _JOINS and layout.types[ref].dtype in INEXACT
        return is_joined or producer(ref) in layout.flipping or reader.name in layout.decisions

    return list(
        dict.fromkeys(ref for ref, node in layout.edges if node.name in readers and is_wanted(ref, node))
    )


def in_calls_that_stay(case: Case, optimized: Sequence[FlatNode]) -> set[str]:
    """A function that is not inlined is optimized when it is called, out of sight."""
    staying = {node.name.rpartition("/")[2] for node in optimized if node.op in CALLS and not node.function}
    return {inner.name for node in case.graph.walk() if node.name in staying for inner in node.walk()}


def around_rewrites(layout: Layout, optimized: Sequence[FlatNode], fates: Mapping[str, str]) -> list[Ref]:
    """What enters or leaves a rewritten region or a decision, and is still computed in the optimized graph.

    `fates` are those of `rewrites`.
    """
    ops = {node.name.rpartition("/")[2]: node.op for node in optimized if not node.function}

    touched, refs = set(fates), dict[Ref, None]()
    for ref, reader in layout.edges:
        source = producer(ref)
        is_still_read = reader.name in ops and ">" not in fates.get(reader.name, "")
        is_a_border = not touched.isdisjoint((source, reader.name)) or source in layout.decisions
        # What follows from constants and shapes belongs to each region that reads it. Grappler may change
        # it to suit its readers, as when it leaves axes of length one out of a gradient's sum.
        is_a_result = source not in layout.foldable or reader.name in layout.decisions
        is_wanted = (is_a_border or reader.name in layout.decisions) and is_a_result
        is_wanted &= not _may_regroup(layout, source, reader, ops)
        if source in layout.stateful or (is_wanted and (is_still_read or source in ops)):
            refs[ref] = None
        elif source in touched:
            touched.add(reader.name)
    return list(refs)


def _may_regroup(layout: Layout, source: str, reader: Node, ops: Mapping[str, str]) -> bool:
    """Grappler regroups a chain of sums, products or reshapes, and an inner node may keep its name."""
    own = layout.nodes[source].op
    is_a_chain = any({own, ops.get(source, own), reader.op} <= each for each in _CHAINS)
    return is_a_chain and layout.readers[source] == 1


def watched(case: Case, refs: Sequence[Ref]) -> Case:
    """With these tensors as more results. One inside a called function becomes a result of that call too."""
    names, order = fresh_names(case), {ref: index for index, ref in enumerate(refs)}

    def exposing(graph: Graph) -> tuple[Graph, list[Ref]]:
        nodes: list[Node] = []
        local: dict[Ref, Ref] = {}
        for node in graph.nodes:
            local |= {ref: ref for ref in map(node.ref, range(len(node.outputs))) if ref in order}
            if node.op in CALLS:
                body, inner = exposing(next(node.bodies()))
                local |= {ref: node.ref(index) for index, ref in enumerate(inner, len(node.outputs))}
                types = body.types()
                added = (types[ref] for ref in body.results[len(body.results) - len(inner) :])
                node = replace(map_bodies(node, lambda _, new=body: new), outputs=(*node.outputs, *added))  # type: ignore[misc]
            nodes.append(node)
        graph, found = replace(graph, nodes=tuple(nodes)), sorted(local, key=order.__getitem__)
        return with_fetches(graph, [local[ref] for ref in found], names), found

    return replace(case, graph=exposing(case.graph)[0])


def disturbed(layout: Layout, optimized: Sequence[FlatNode], while_watched: Sequence[FlatNode]) -> set[str]:
    """The nodes that are rewritten in another way once more tensors are fetched."""
    real, other = outline(layout, optimized), outline(layout, while_watched)
    names = {name for name, *_ in real ^ other} if real - other else set()
    return {name for name, twin in layout.twins.items() if twin in names}


def undisturbing(layout: Layout, refs: list[Ref], nodes: Collection[str], *, gently: bool) -> list[Ref]:
    """Without those that lie inside the rewrites of these nodes. `gently`, a decision keeps its operands."""
    inside = {ref for ref, reader in layout.edges if producer(ref) in nodes and reader.name in nodes}
    decided = {ref for ref, reader in layout.edges if reader.name in layout.decisions}
    dropped = (gently and inside - decided) or inside or {ref for ref in refs if producer(ref) in nodes}
    return [ref for ref in refs if ref not in dropped]


def outline(layout: Layout, graph: Sequence[FlatNode]) -> set[tuple[str, ...]]:
    """Each op that computes something, with what it reads, by the names of the nodes that they came from.

    Grappler sorts the operands of a sum by their names, so their order is left out.
    """
    nodes = {node.name: node for node in graph if not node.function}

    def source(name: str) -> str:
        return layout.twins.get(max(sources_of([name.rpartition("/")[2]]), default=""), "")

    def operand(ref: Ref) -> str:
        while (node := nodes[producer(ref)]).op == "Identity":
            ref = node.inputs[0]
        return node.op if node.op in ("Const", "_Arg") else f"{source(node.name)}:{port(ref)}"

    return {
        (source(node.name), node.op, *sorted(operand(ref) for ref in node.inputs if ref[0] != "^"))
        for node in nodes.values()
        if node.op not in (*PLUMBING, "IdentityN", "_Arg", "_Retval", "_Send", "_Recv")
    }
