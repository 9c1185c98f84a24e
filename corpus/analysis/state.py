"""What a case's graph alone says about its state: what must run, and what may differ from run to run."""

from collections.abc import Iterable

from grapfuzz.corpus.analysis.deadness import may_be_dead, undecided_merges
from grapfuzz.corpus.analysis.feeds import as_run
from grapfuzz.corpus.case import Case, Graph, Node, fed_intermediates, producer
from grapfuzz.corpus.op_traits import (
    ITERATE,
    LOOPS,
    ONLY_READ,
    PASS_HANDLES_ON,
    REPEATABLE,
    gives_reference,
    is_dataset,
    is_random,
    writes_in_place,
    writes_variable,
)
from grapfuzz.corpus.target import Target


def mutates(case: Case) -> bool:
    """Whether one call can change what the next one sees."""
    return _has_writer(case.graph)


def on_changing_state(graph: Graph) -> set[str]:
    """The nodes that read or write state that some node writes."""
    handles = _handles(graph)
    written = {handles.get(ref) for node in graph.nodes if _writes(node, handles) for ref in node.inputs}
    return {
        node.name
        for node in graph.nodes
        if any(handles[ref] in written for ref in node.inputs if ref in handles)
    }


def needs_a_session(case: Case) -> bool:
    has_references = any(
        node.op in ("VariableV2", "Variable", "TemporaryVariable") for node in case.graph.nodes
    )
    return has_references or bool(fed_intermediates(case))


def has_dataset_functions(case: Case) -> bool:
    return any(is_dataset(node.op) and any(node.bodies()) for node in case.walk())


def descendants(graph: Graph, names: Iterable[str]) -> set[str]:
    """These nodes, and all whose values can depend on theirs, in this call or, through state, a later one."""
    reached, handles = set(names), _handles(graph)
    if not reached:
        return reached
    # A control edge from a node that may be dead carries a value too: whether it is.
    mortal = may_be_dead(graph)
    size = -1
    while size != len(reached):
        size = len(reached)
        for node in graph.nodes:
            if not reached.isdisjoint((*map(producer, node.inputs), *mortal.intersection(node.after))):
                reached.add(node.name)
            if node.name in reached and _writes(node, handles):
                reached.update(handles[ref] for ref in node.inputs if ref in handles)
    return reached


def owed(graph: Graph, results: Iterable[int] | None = None, *, effects: bool = True) -> set[str]:
    """The nodes, in bodies too, that an optimizer must run whichever branches it can rule out.

    A body's results do not wait for its effects. Only a control edge from the node that holds it does.
    """
    awaited = set(graph.effects if effects else ())
    roots = graph.results if results is None else [graph.results[index] for index in results]
    needed_refs, needed, nested = set(roots), {*map(producer, roots), *awaited}, set[str]()
    for node in reversed(graph.nodes):
        if node.name not in needed:
            continue
        inputs = list(node.inputs)
        if node.op.endswith("Merge"):
            inputs = []
        elif node.op == "IdentityN" and node.name not in awaited:
            inputs = [ref for index, ref in enumerate(inputs) if node.ref(index) in needed_refs]
        elif any(node.bodies()) and not is_dataset(node.op):
            used = [index for index in range(len(node.outputs)) if node.ref(index) in needed_refs]
            inside = [
                owed(body, [each for each in used if each < len(body.results)], effects=node.name in awaited)
                for body in node.bodies()
            ]
            nested.update(*inside)
            inputs = _owed_arguments(node, inside)
        needed_refs.update(inputs)
        awaited.update(node.after)
        needed.update(map(producer, inputs), node.after)
    return needed | nested


def unpredictable(case: Case, target: Target) -> set[str]:
    """The top-level nodes whose values may differ between two right runs: by chance, a race or pruning."""
    graph = as_run(case)
    required = owed(graph)
    by_chance = [name for name, each in case.datasets.items() if _leaks_chance(each, target, owed(each))]
    if case.settings.data.get("deterministic") is False:  # Parallel stages may then give any order.
        by_chance += [node.name for node in graph.nodes if node.op == "IteratorV2" or node.op in ITERATE]
    return descendants(graph, [*by_chance, *_sources_of_chance(graph, target, required)])


def _owed_arguments(node: Node, inside: list[set[str]]) -> list[str]:
    """A call needs the arguments that its body needs; a branch, its selector too and those that all need."""
    parameters = [body.parameters() for body in node.bodies()]
    selector = len(node.inputs) - len(parameters[0])
    agree = any if node.op in LOOPS else all
    return [
        ref
        for index, ref in enumerate(node.inputs, start=-selector)
        if index < 0 or agree(each[index].name in used for each, used in zip(parameters, inside, strict=True))
    ]


def _sources_of_chance(graph: Graph, target: Target, required: set[str]) -> set[str]:
    nodes, handles = graph.by_name(), _handles(graph)
    sources = _racing(graph, handles) | undecided_merges(graph)
    for node in graph.nodes:
        if _is_random(node, nodes, handles, target) or any(
            _leaks_chance(body, target, required) for body in node.bodies()
        ):
            sources.add(node.name)
        if _writes(node, handles) and node.name not in required:
            sources.add(node.name)
        if writes_in_place(node.op) and not _is_private_copy(graph, node.inputs[0]):
            sources.add(producer(node.inputs[0]))
    return sources


def _is_private_copy(graph: Graph, ref: str) -> bool:
    """Whether one node alone reads it. The runtime may merge or fold the results of a stateless op."""
    readers = [*graph.results, *(each for node in graph.nodes for each in node.inputs)].count(ref)
    return readers == 1 and graph.by_name()[producer(ref)].op in ("DeepCopy", "Empty")


def _leaks_chance(body: Graph, target: Target, required: set[str]) -> bool:
    reached = descendants(body, _sources_of_chance(body, target, required))
    return not reached.isdisjoint([*map(producer, body.results), *(node.name for node in body.parameters())])


def _is_random(node: Node, nodes: dict[str, Node], handles: dict[str, str], target: Target) -> bool:
    if node.op == "Empty" or is_dataset(node.op):
        return is_random(node, nodes)
    is_explained = node.op in REPEATABLE or any(node.bodies()) or not handles.keys().isdisjoint(node.inputs)
    return bool(node.outputs) and node.op in target.ops and target.ops[node.op].stateful and not is_explained


def _handles(graph: Graph) -> dict[str, str]:
    """For each tensor that is a handle on state, the node from which it came."""
    handles: dict[str, str] = {}
    for node in graph.nodes:
        for index, output in enumerate(node.outputs):
            if output.dtype == "resource" or gives_reference(node.op):
                same_port = (
                    node.inputs[index : index + 1] if node.op in (*LOOPS, "IdentityN") else node.inputs
                )
                handles[node.ref(index)] = next(
                    (handles[ref] for ref in same_port if ref in handles), node.name
                )
    return handles


def _has_writer(graph: Graph) -> bool:
    handles = _handles(graph)
    return any(_writes(node, handles) for node in graph.nodes)


def _writes(node: Node, handles: dict[str, str]) -> bool:
    if handles.keys().isdisjoint(node.inputs) or node.op in (*PASS_HANDLES_ON, *ONLY_READ):
        return False
    if any(node.bodies()):
        return any(map(_has_writer, node.bodies()))
    takes_resource = (
        node.op.startswith(("Resource", "Iterator", "Stack", "Stateful", "Rng"))
        or "Variable" in node.op
        or "TensorArray" in node.op
    )
    return takes_resource or writes_variable(node.op) or not node.outputs


def _racing(graph: Graph, handles: dict[str, str]) -> set[str]:
    """The handles that two nodes use in no fixed order, one of them to write."""
    racing: set[str] = set()
    writers = {node.name for node in graph.nodes if _writes(node, handles)}
    if not writers:
        return racing
    # Sets of accesses, as bit masks: those that each node waits for, and those made of each handle so far.
    waits_for: dict[str, int] = {}
    reads: dict[str, int] = {}
    writes: dict[str, int] = {}
    bit = 1
    for node in graph.nodes:
        mask = 0
        for name in node.predecessors():
            mask |= waits_for.get(name, 0)
        used = () if node.op in PASS_HANDLES_ON else {handles[ref] for ref in node.inputs if ref in handles}
        for handle in used:
            is_write = node.name in writers
            if (writes.get(handle, 0) | (reads.get(handle, 0) if is_write else 0)) & ~mask:
                racing.add(handle)
            made = writes if is_write else reads
            made[handle] = made.get(handle, 0) | bit
        waits_for[node.name] = mask | bit if used else mask
        bit <<= bool(used)
    return racing
