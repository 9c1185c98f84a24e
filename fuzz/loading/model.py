"""A model as the worker reads it, and the part of it that one signature, with its feeds and fetches, runs."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from grapfuzz.corpus.case import VALUE_DTYPES, Array, Case, Graph, Node, Ref, Tensor, producer
from grapfuzz.corpus.case.edits import prune
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.words import abridged
from grapfuzz.loading.feeds import fitted

_CHECKPOINT_OPS = ("Save", "Restore", "MergeV2Checkpoints")
_FILL_TABLES = ("InitializeTable", "LookupTableImport")
_SOURCES = ("Placeholder", "PlaceholderWithDefault", "Const", "VarHandleOp", "VariableV2")
_MOST_LISTED = 8


class Signature(Struct, frozen=True):
    """The graph's tensors, by the names under which callers know them."""

    inputs: dict[str, Ref] = {}
    outputs: dict[str, Ref] = {}


class Model(Struct, frozen=True):
    # The whole graph with its variables. It has no feeds yet, and results only if it came from a function.
    case: Case
    signatures: dict[str, Signature] = {}
    # Those that a script has set while it was imported.
    xla_flags: str = ""


def called(
    model: Model, signature: Signature, feeds: Mapping[str, Array], fetches: Sequence[str]
) -> tuple[Case, dict[str, Tensor]]:
    """The case, still without feeds, and the values that `feeds` gives to its placeholders."""
    graph, given = _feeding(model.case.graph, signature, feeds)
    if fetches or signature.outputs:
        graph = _fetching(graph, signature, fetches or list(signature.outputs))
    elif not (graph.results or graph.effects):
        graph = _fetching(graph, signature, _outputs(graph))
    variables = {name: value for name, value in model.case.variables.items() if name not in given}
    case = prune(replace(model.case, graph=graph, feeds=(given,), variables=variables))
    return case, case.feeds[0]


def ref_of(name: str, aliases: Mapping[str, Ref]) -> Ref:
    name = name.removesuffix(":0")
    return aliases.get(name, name).removesuffix(":0")


def _feeding(
    graph: Graph, signature: Signature, feeds: Mapping[str, Array]
) -> tuple[Graph, dict[str, Tensor]]:
    """As in a Session, any node can be fed. It becomes a placeholder."""
    nodes, given = graph.by_name(), {}
    for name, array in feeds.items():
        node = nodes.get(ref_of(name, signature.inputs))
        if node is None or len(node.outputs) != 1:
            inputs = list(signature.inputs) or [each.name for each in graph.parameters()]
            raise BadInput(f"the feed {name!r} is not an input of the graph, which takes {_listed(inputs)}")
        if node.name in given:
            raise BadInput(f"the input {node.name!r} is fed twice")
        given[node.name] = fitted(name, array, node.outputs[0])
        if node.op != "Placeholder":
            nodes[node.name] = Node(
                node.name, "Placeholder", (), node.outputs, {"shape": node.outputs[0].shape}
            )
    return replace(graph, nodes=tuple(nodes.values())), given


def _fetching(graph: Graph, signature: Signature, fetches: Iterable[str]) -> Graph:
    nodes, types = graph.by_name(), graph.types()
    results, effects = dict[Ref, str](), dict[str, None]()
    for name in fetches:
        ref = ref_of(name.removeprefix("^"), signature.outputs)
        if ref in types and types[ref].dtype in VALUE_DTYPES and not name.startswith("^"):
            results[ref] = name.removesuffix(":0")
        elif ref in nodes:
            effects[ref] = None
        else:
            close = difflib.get_close_matches(ref, [*signature.outputs, *nodes], n=1)
            raise BadInput(
                f"the fetch {name!r} is not in the graph" + "".join(f"; there is {each!r}" for each in close)
            )
    # A Session refuses to fetch what it is fed.
    echoes = {
        ref: Node(f"{ref}/fetched", "Identity", (ref,), (types[ref],))
        for ref in results
        if nodes[producer(ref)].op == "Placeholder"
    }
    refs = tuple(echoes[ref].name if ref in echoes else ref for ref in results)
    names = dict(zip(refs, results.values(), strict=True))
    fetched = set(map(producer, refs))

    def named(node: Node) -> Node:
        outputs = tuple(names.get(node.ref(port), "") for port in range(len(node.outputs)))
        return replace(node, origin=replace(node.origin, outputs=outputs)) if node.origin else node

    nodes = {node.name: named(node) if node.name in fetched else node for node in graph.nodes}
    return Graph((*nodes.values(), *echoes.values()), refs, tuple(effects))


def _outputs(graph: Graph) -> list[str]:
    """What nothing else reads, but for saving, restoring and initializing."""
    awaited = {name for node in graph.nodes for name in node.predecessors()}
    chores = _after(graph, {node.name for node in graph.nodes if _is_chore(node)})
    ends = [node for node in graph.nodes if node.name not in awaited and node.name not in chores]
    fed = _after(graph, {node.name for node in graph.nodes if node.op.startswith("Placeholder")})
    computed = [
        node for node in ends if node.op not in _SOURCES and (node.inputs or node.after or node.outputs)
    ]
    # Batch normalization's other outputs are scratch space.
    return [
        node.ref(port)
        for node in [each for each in computed if each.name in fed] or computed or ends
        for port in range(1 if node.op.startswith("FusedBatchNorm") else max(len(node.outputs), 1))
        if not port or node.outputs[port].dtype in VALUE_DTYPES
    ]


def _is_chore(node: Node) -> bool:
    initializes = node.op.startswith("Assign") and node.name == f"{node.inputs[0]}/Assign"
    tests_a_variable = node.op in ("VarIsInitializedOp", "IsVariableInitialized")
    # The loader's own import of a table is no chore: the table's readers wait for it.
    fills_a_table = node.op.startswith(_FILL_TABLES) and node.origin is not None
    return (
        initializes
        or tests_a_variable
        or fills_a_table
        or any(each.op.startswith(_CHECKPOINT_OPS) for each in node.walk())
    )


def _after(graph: Graph, names: set[str]) -> set[str]:
    for node in graph.nodes:
        if not names.isdisjoint(node.predecessors()):
            names.add(node.name)
    return names


def _listed(names: Collection[str]) -> str:
    return abridged(list(map(repr, names)), _MOST_LISTED) or "none"
