"""Whether a case is well formed. Whether its ops accept their operands is for TensorFlow to say."""

from grapfuzz.corpus.case.case import Case, fed_intermediates
from grapfuzz.corpus.case.graph import Graph, Node, producer
from grapfuzz.corpus.case.marks import misplaced
from grapfuzz.corpus.case.tensor import VALUE_DTYPES, Tensor, numpy_dtype
from grapfuzz.corpus.errors import BadInput

MOST_NODES = 1_000_000
MOST_NESTING = 32
MOST_STEPS = 10_000
MOST_THREADS = 256


def validate(case: Case) -> None:
    """Raise BadInput, with the cause, unless the case is well formed."""
    for graph in (case.graph, *case.datasets.values()):
        _check_graph(graph, depth=0)
    check_node_count(case.size)
    _require(bool(case.graph.results or case.graph.effects), "the graph has no result to fetch")
    _check_feeds(case)
    _check_state(case)
    _require(0 < len(case.schedule) <= MOST_STEPS, f"a schedule must have 1 to {MOST_STEPS:,} steps")
    for step in case.schedule:
        _require(
            0 <= step.feeds < len(case.feeds), f"the schedule uses feeds {step.feeds}, which do not exist"
        )
    _require(0 < case.settings.threads <= MOST_THREADS, f"threads must be 1 to {MOST_THREADS}")


def check_node_count(count: int) -> None:
    _require(count <= MOST_NODES, f"it has more than {MOST_NODES:,} nodes")


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise BadInput(cause)


def _check_graph(graph: Graph, depth: int) -> None:
    _require(depth <= MOST_NESTING, f"bodies are nested more than {MOST_NESTING} deep")
    nodes, refs = graph.by_name(), graph.types()
    earlier: set[str] = set()
    for node in graph.nodes:
        if not node.name or ":" in node.name or node.name in earlier:
            raise BadInput(f"the node name {node.name!r} is empty, holds a colon or is used twice")
        for ref in node.inputs:
            _require(ref in refs, f"node {node.name!r} reads {ref!r}, which no node produces")
        for name in node.predecessors():
            _require(name in nodes, f"node {node.name!r} waits for {name!r}, which does not exist")
            if name not in earlier and not nodes[name].op.endswith("NextIteration"):
                raise BadInput(f"node {node.name!r} is listed before its input {name!r}, or lies on a cycle")
        _check_attrs(node, depth)
        earlier.add(node.name)
    for ref in graph.results:
        _require(ref in refs, f"the result {ref!r} is not an output of {producer(ref)!r}")
    for name in graph.effects:
        _require(name in nodes, f"the effect {name!r} is not a node of the graph")


def _check_attrs(node: Node, depth: int) -> None:
    for value in node.attrs.values():
        if isinstance(value, Tensor):
            _check_tensor(value, node.name)
    for mark in misplaced(node):
        raise BadInput(f"the {node.op} {node.name!r} cannot have the attribute {mark}")
    if node.op in ("Placeholder", "Const"):
        _require(len(node.outputs) == 1, f"the {node.op} {node.name!r} needs one output")
    if node.op == "Const":
        value = node.attrs.get("value")
        fits = isinstance(value, Tensor) and _fits(value, node)
        _require(fits, f"the constant {node.name!r} has no value of its type {node.outputs[0]}")
    for body in node.bodies():
        _check_graph(body, depth + 1)
        # TensorFlow itself minds only in a body that runs.
        if node.op.endswith(("PartitionedCall", "While", "If", "Case")):
            taken, passed = len(body.parameters()), len(node.inputs) - node.op.endswith(("If", "Case"))
            _require(
                taken == passed, f"node {node.name!r} passes {passed} arguments to a body that takes {taken}"
            )


def _check_tensor(tensor: Tensor, name: str) -> None:
    _require(tensor.dtype in VALUE_DTYPES, f"{name!r} has the unsupported dtype {tensor.dtype!r}")
    _require(min(tensor.shape, default=0) >= 0, f"the value of {name!r} has a negative dimension")
    raw = isinstance(tensor.values, bytes)
    lengths = (tensor.size * numpy_dtype(tensor.dtype).itemsize,) if raw else (1, tensor.size)
    _require(len(tensor.values) in lengths, f"the values of {name!r} do not fill its type {tensor.type}")
    try:
        tensor.array()
    except (ValueError, OverflowError) as error:
        raise BadInput(f"a value of {name!r} is not a valid {tensor.dtype}: {error}") from None


def _fits(tensor: Tensor, node: Node) -> bool:
    return tensor.dtype == node.outputs[0].dtype and node.outputs[0].admits(tensor.shape)


def _check_feeds(case: Case) -> None:
    parameters = {node.name: node for node in case.graph.parameters()}
    if case.feeds and case.settings.runtime == "session":
        parameters |= {node.name: node for node in fed_intermediates(case) if len(node.outputs) == 1}
    for feeds in case.feeds:
        for name, value in feeds.items():
            _require(name in parameters, f"the feed {name!r} is not a placeholder of the graph")
            _check_tensor(value, name)
            wanted = parameters[name].outputs[0]
            _require(_fits(value, parameters[name]), f"the feed {name!r} is {value.type}, not {wanted}")
        for name in parameters:
            _require(name in feeds, f"the {parameters[name].op.lower()} {name!r} has no feed")


def _check_state(case: Case) -> None:
    nodes = case.graph.by_name()
    for name, value in case.variables.items():
        is_variable = name in nodes and nodes[name].op in ("VarHandleOp", "VariableV2")
        _require(is_variable, f"{name!r} has an initial value but is not a variable of the graph")
        _check_tensor(value, name)
    for name, pipeline in case.datasets.items():
        _require(
            name in nodes and nodes[name].op == "IteratorV2",
            f"{name!r} has a pipeline but is not an iterator",
        )
        is_closed = len(pipeline.results) == 1 and not pipeline.parameters()
        _require(is_closed, f"the pipeline of {name!r} needs one result and no placeholder")
