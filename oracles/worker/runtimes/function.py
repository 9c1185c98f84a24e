"""Run a case as `tf.function` would: a FunctionDef in the eager context, called with the side's config."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework.constant_op import convert_to_eager_tensor

from .. import process
from ..protos import values
from ..protos.encode import Encoder
from ..release import anonymous_iterator


def define_case(encoder: Encoder) -> tuple[str, dict[str, tuple[str, dict[str, Any]]]]:
    """Encode the case as functions. Gives the main one, and each pipeline's with its elements' attributes."""
    case, pipelines = encoder.case, {}
    main = encoder.define(case["graph"], {*case["variables"], *case["datasets"]})
    for name, graph in case["datasets"].items():
        pipeline, element = encoder.pipeline(graph)
        pipelines[name] = (encoder.define(pipeline), element)
    return main, pipelines


class FunctionRuntime:
    def __init__(self, encoder: Encoder) -> None:
        case = encoder.case
        self._encoder, self._context = encoder, context.context()
        self._initial = {name: values.array(value) for name, value in case.get("variables", {}).items()}
        resources = {*self._initial, *case.get("datasets", ())}
        self._arguments = [
            node
            for node in case["graph"]["nodes"]
            if node["op"] == "Placeholder" or node["name"] in resources
        ]
        self._result_count = len(case["graph"]["results"])
        self._main, self._pipelines = define_case(encoder)
        for function in encoder.proto.library.function:
            self._context.add_function_def(function)
        self._config = encoder.config.SerializeToString()
        self._variables: dict[str, Any] = {}
        self._handles: dict[str, Any] = {}
        self.graphs: list[Any] = []

    def restart(self) -> None:
        for node in self._arguments:
            name = node["name"]
            if name in self._variables:
                self._variables[name].assign(self._initial[name])
            elif node["op"] != "Placeholder":
                with tf.device(self._encoder.device(node) or "CPU:0"):
                    self._handles[name] = (
                        self._iterator(name) if name in self._pipelines else self._variable(name)
                    )

    def call(self, feeds: dict[str, Any], watch: bool = False) -> list[Any]:
        inputs = [
            self._handles[node["name"]]
            if node["name"] in self._handles
            else convert_to_eager_tensor(feeds[node["name"]], self._context)
            for node in self._arguments
        ]
        if watch:
            self._context.enable_graph_collection()
        try:
            outputs = self._execute(self._main, self._result_count, inputs, self._config)
        finally:
            if watch:
                self._collect_graphs()
        return [output.numpy() for output in outputs]

    def _collect_graphs(self) -> None:
        # A call that fails leaves its graph in the collector, until the next op that succeeds hands it over.
        tf.raw_ops.NoOp()
        collected = self._context.export_run_metadata().function_graphs
        self._context.disable_graph_collection()
        for graph in [each.post_optimization_graph for each in collected][:1]:
            # The collector merges that op's own graph into it.
            for index in [index for index, node in enumerate(graph.node) if node.name == "NoOp"]:
                del graph.node[index]
            self.graphs = [graph] if graph.node else []

    def variables(self) -> dict[str, Any]:
        return {name: variable.numpy() for name, variable in self._variables.items()}

    def close(self) -> None:
        self._handles.clear()
        self._variables.clear()
        for function in self._encoder.proto.library.function:
            self._context.remove_function(function.signature.name)

    def _variable(self, name: str) -> Any:
        self._variables[name] = tf.Variable(self._initial[name], trainable=False)
        return self._variables[name].handle

    def _iterator(self, name: str) -> Any:
        function, element = self._pipelines[name]
        # An eager program builds its dataset op by op, out of Grappler's sight.
        unoptimized = process.config(self._encoder.settings, optimized=False).SerializeToString()
        (dataset,) = self._execute(function, 1, [], unoptimized)
        iterator = anonymous_iterator(
            output_types=[tf.as_dtype(dtype) for dtype in element["output_types"]],
            output_shapes=[_shape(shape) for shape in element["output_shapes"]],
        )
        tf.raw_ops.MakeIterator(dataset=dataset, iterator=iterator)
        return iterator

    def _execute(self, function: str, count: int, inputs: list[Any], config: bytes) -> Any:
        attrs = ("executor_type", "", "config_proto", config)
        return execute.execute(function.encode(), count, inputs, attrs, self._context) or ()


def _shape(sizes: Any) -> Any:
    return tf.TensorShape(None if sizes is None else [None if size < 0 else size for size in sizes])
