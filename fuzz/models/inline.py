"""A graph with its function calls written out, which is how a model looks to those who did not save it."""

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Step
from grapfuzz.corpus.edits import redirect
from grapfuzz.corpus.graph import Graph, Node, Ref
from grapfuzz.corpus.state import CALLS
from grapfuzz.oracles.lab import Lab


def as_called(lab: Lab, case: Case, feeds: int = 0) -> Case:
    """One call of the case, with the shapes that follow from one set of its feeds.

    A node of a function that is called is named "call/node". Loops and branches stay as they are.
    """
    graph, given = _inlined(case.graph), case.feeds[feeds]
    nodes = (
        replace(node, outputs=(given[node.name].type,)) if node.name in given else node
        for node in graph.nodes
    )
    case = replace(case, graph=replace(graph, nodes=tuple(nodes)), feeds=(given,), schedule=(Step("call"),))
    return lab.infer(case) or case


def _inlined(graph: Graph) -> Graph:
    nodes: list[Node] = []
    outputs: dict[Ref, Ref] = {}
    for node in graph.nodes:
        if node.op not in CALLS:
            nodes.append(node)
            continue
        body, scope = _inlined(next(node.bodies())), f"{node.name}/"
        arguments = {each.name: ref for each, ref in zip(body.parameters(), node.inputs, strict=True)}
        for inner in body.nodes:
            after = (*(scope + name for name in inner.after), *node.after)
            if inner.name in arguments:
                nodes.append(
                    Node(scope + inner.name, "Identity", (arguments[inner.name],), inner.outputs, after=after)
                )
            else:
                inputs = tuple(scope + ref for ref in inner.inputs)
                nodes.append(replace(inner, name=scope + inner.name, inputs=inputs, after=after))
        # It keeps the call's name, for whatever waits for the call.
        nodes.append(Node(node.name, "NoOp", after=(*(scope + name for name in body.effects), *node.after)))
        for port, ref in enumerate(body.results):
            outputs[node.ref(port)] = f"{scope}result.{port}"
            nodes.append(
                Node(
                    outputs[node.ref(port)],
                    "Identity",
                    (scope + ref,),
                    (node.outputs[port],),
                    after=(node.name,),
                )
            )
    return redirect(replace(graph, nodes=tuple(nodes)), outputs)
