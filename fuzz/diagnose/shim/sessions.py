"""One call of Session.run as a case, with the state that the Session now has."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from grapfuzz_worker.models import datasets, tables
from grapfuzz_worker.models.origins import traced_here
from grapfuzz_worker.models.saved_graphs import VARIABLES, variable_reader
from grapfuzz_worker.protos import values
from grapfuzz_worker.protos.decode import Decoder

from .graphs import SessionCall

# These hand out what no case can hold, so their values become feeds.
_SOURCES = ("IteratorGetNext", "QueueDequeue")


def session_case(call: SessionCall) -> dict[str, Any]:
    session, source = call.session, call.session.graph
    graph = Decoder(source.as_graph_def().library, traced_here(source)).graph(
        source, call.fetches, call.targets
    )
    needed = _needed(call)
    nodes = {node["name"]: node for node in graph["nodes"]}
    source._unsafe_unfinalize()
    with source.as_default(), tf.control_dependencies(None):
        readers = {op.name: variable_reader(op) for op in needed if op.type in VARIABLES}
        exporters = {op.name: tables.exporter(op) for op in needed if tables.is_table(op.type)}
    is_set = session.run({name: test for name, (test, _) in readers.items()})
    variables = session.run({name: read for name, (_, read) in readers.items() if is_set[name]})
    for name in variables:
        nodes[name].update(op="VarHandleOp" if nodes[name]["op"] == "VarHandleOp" else "VariableV2", attrs={})
    for name, contents in session.run(exporters).items():
        tables.fill(graph, nodes[name], list(map(values.plain, contents)))

    feeds = {}
    for tensor, value in call.feeds.items():
        node = nodes[tensor.partition(":")[0]]
        feeds[node["name"]] = values.plain(value)
        if node["op"] != "Placeholder":
            node.update(op="Placeholder", inputs=[], after=[], attrs={})
    for op in (each for each in needed if each.type.startswith(_SOURCES)):
        taken = session.run(op.outputs, call.feeds)
        call.more_feeds += zip(op.outputs, taken)
        feeds.update(_fed_instead(graph, nodes[op.name], taken))
    return {
        "graph": graph,
        "feeds": [feeds],
        "variables": {name: values.plain(value) for name, value in variables.items()},
        "settings": {"data": datasets.take_options(graph)},
    }


def _needed(call: SessionCall) -> list[Any]:
    """The ops that it runs."""
    fed = {name.partition(":")[0] for name in call.feeds}
    pending = [
        call.session.graph.get_operation_by_name(name.partition(":")[0])
        for name in (*call.fetches, *call.targets)
    ]
    needed = {}
    while pending:
        op = pending.pop()
        if op.name not in needed and op.name not in fed:
            needed[op.name] = op
            pending += [*(each.op for each in op.inputs), *op.control_inputs]
    return list(needed.values())


def _fed_instead(graph: dict[str, Any], node: dict[str, Any], taken: list[Any]) -> dict[str, Any]:
    """Let the node hand on a placeholder for each of its outputs, and give their feeds."""
    placeholders: list[dict[str, Any]] = [
        {
            "name": f"{node['name']}/fed{port}",
            "op": "Placeholder",
            "outputs": [type_],
            "attrs": {"shape": type_[1]},
        }
        for port, type_ in enumerate(node["outputs"])
    ]
    graph["nodes"][:0] = placeholders
    node.update(op="IdentityN", inputs=[each["name"] for each in placeholders], attrs={})
    return {each["name"]: values.plain(value) for each, value in zip(placeholders, taken)}
