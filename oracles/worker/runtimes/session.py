"""Run a case as a GraphDef in a Session."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.framework import c_api_util

from ..protos import values
from ..protos.encode import Encoder
from ..protos.registry import c_api
from ..release import NEEDS_RUN_METADATA, c_graph


def add_case(
    encoder: Encoder, initial_values: dict[str, Any] | None = None
) -> tuple[list[str], dict[str, str]]:
    """Encode the case as one GraphDef. Gives the nodes that start an epoch, and each variable's reader.

    Grappler takes seconds over a model's weights. So those are inputs, which are added to `initial_values`,
    if that is given.
    """
    case = encoder.case
    protos = encoder.add_graph(case["graph"])
    starters: list[str] = []
    readers: dict[str, str] = {}

    def add(handle: Any, op: str, inputs: list[str], attrs: dict[str, Any]) -> str:
        proto = encoder.proto.node.add(
            name=f"{handle.name}/state/{op}", op=op, input=inputs, device=handle.device
        )
        for name, (kind, value) in attrs.items():
            values.set_attr(proto.attr[name], kind, value, encoder.define)
        return str(proto.name)

    for name, value in case.get("variables", {}).items():
        handle, dtype = protos[name], ("type", value["dtype"])
        handle.attr["shared_name"].s = f"{encoder.prefix[:-1]}v{len(readers)}".encode()
        handle.attr["dtype"].type = values.enum(value["dtype"])
        values.set_attr(handle.attr["shape"], "shape", value["shape"], encoder.define)
        if initial_values is not None and values.is_large(value):
            initial = add(handle, "Placeholder", [], {"dtype": dtype})
            initial_values[initial] = value
        else:
            initial = add(handle, "Const", [], {"dtype": dtype, "value": ("tensor", value)})
        if handle.op == "VariableV2":
            starters.append(add(handle, "Assign", [handle.name, initial], {"T": dtype}))
            readers[name] = add(handle, "Identity", [handle.name], {"T": dtype})
        else:
            starters.append(add(handle, "AssignVariableOp", [handle.name, initial], {"dtype": dtype}))
            readers[name] = add(handle, "ReadVariableOp", [handle.name], {"dtype": dtype})
    for name, graph in case.get("datasets", {}).items():
        handle, scope = protos[name], f"{name}/pipeline/"
        pipeline, element = encoder.pipeline(graph)
        encoder.add_graph(pipeline, scope, handle.device)
        handle.attr["shared_name"].s = handle.attr["container"].s = b""
        values.set_attr(handle.attr["output_types"], "list(type)", element["output_types"], encoder.define)
        values.set_attr(handle.attr["output_shapes"], "list(shape)", element["output_shapes"], encoder.define)
        dataset = encoder.prefix + scope + pipeline["results"][0]
        starters.append(add(handle, "MakeIterator", [dataset, handle.name], {}))
    return starters, readers


class SessionRuntime:
    def __init__(self, encoder: Encoder) -> None:
        if encoder.optimized and encoder.settings["xla"] == "compile":
            raise ValueError("only a function can be compiled as a whole")
        graph, prefix = encoder.case["graph"], encoder.prefix
        self._initial: dict[str, Any] = {}
        self._starters, self._readers = add_case(encoder, self._initial)
        self._parameters = list(encoder.case["feeds"][0])
        self._main = {
            "feed": [prefix + name for name in self._parameters],
            "fetch": [prefix + ref for ref in graph["results"]],
            "target": [prefix + name for name in graph.get("effects", ())],
        }
        self._session = tf.compat.v1.Session(graph=_imported(encoder.proto), config=encoder.config)
        self._callables: dict[str, Any] = {}
        self._wants_graphs = encoder.optimized
        self.graphs: list[Any] = []

    def restart(self) -> None:
        if self._starters:
            start = self._callable("restart", feed=list(self._initial), target=self._starters)
            start(*map(values.array, self._initial.values()))

    def call(self, feeds: dict[str, Any], watch: bool = False) -> list[Any]:
        options = config_pb2.RunOptions(output_partition_graphs=self._wants_graphs)
        main = self._callable("main", run_options=options, **self._main)
        metadata = config_pb2.RunMetadata() if watch or (NEEDS_RUN_METADATA and self._wants_graphs) else None
        outputs = main(*[feeds[name] for name in self._parameters], run_metadata=metadata)
        if watch and metadata is not None:
            self.graphs = list(metadata.partition_graphs)
        # Copies, as TensorFlow's own arrays would count as bytes that the run still holds.
        return [output if isinstance(output, bytes) else np.array(output) for output in outputs]

    def variables(self) -> dict[str, Any]:
        if not self._readers:
            return {}
        return dict(zip(self._readers, self._callable("read", fetch=list(self._readers.values()))()))

    def close(self) -> None:
        self._callables.clear()
        self._session.close()

    def _callable(self, name: str, **options: Any) -> Any:
        if name not in self._callables:
            self._callables[name] = self._session._make_callable_from_options(
                config_pb2.CallableOptions(**options)
            )
        return self._callables[name]


def _imported(proto: Any) -> Any:
    """`tf.import_graph_def` without a Python object for each node, which would cost as much as the run."""
    graph, options = tf.Graph(), c_api_util.ScopedTFImportGraphDefOptions()
    with c_api_util.tf_buffer(proto.SerializeToString()) as buffer, c_graph(graph) as handle:
        results = c_api.TF_GraphImportGraphDefWithResults(handle, buffer, options.options)
    c_api.TF_DeleteImportGraphDefResults(results)
    return graph
