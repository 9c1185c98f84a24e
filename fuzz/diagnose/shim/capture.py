"""Save calls of the script's graphs as cases, each as things stand just before it runs."""

from __future__ import annotations

import os
import pickle
from typing import Any, Callable

import tensorflow as tf
from grapfuzz_worker.models.concrete import case_of
from grapfuzz_worker.models.saved_graphs import VARIABLES, variable_reader
from grapfuzz_worker.protos import values
from grapfuzz_worker.protos.decode import Decoder, Unreadable

_MOST_CASES = 8


class Capture:
    """Of the call named in `orders`, after which the process ends; or else of each graph's first call."""

    def __init__(self, orders: dict[str, Any]) -> None:
        self._folder, self._wanted = orders["folder"], orders["call"]
        self._saved = 0

    def offer(self, name: str, number: int, make: Callable[[], dict[str, Any]]) -> None:
        is_wanted = [name, number] == self._wanted if self._wanted else number == 1
        if not is_wanted or self._saved == _MOST_CASES:
            return
        self._saved += 1
        try:
            record = {"name": name, "case": make()}
        except Exception as error:  # Whatever it is, it must not become the script's.
            record = {"name": name, "unreadable": str(getattr(error, "message", error))}
        with open(os.path.join(self._folder, f"{self._saved}.pickle"), "wb") as file:
            pickle.dump(record, file, protocol=4)
        if self._wanted:
            os._exit(0)

    @staticmethod
    def function_case(function: Any, inputs: list[Any]) -> dict[str, Any]:
        """`inputs` are flat: one for each of the function's own placeholders."""
        if any(each.dtype in (tf.resource, tf.variant) for each in inputs):
            raise Unreadable("it takes an iterator, a dataset or a variable as an argument")
        case: dict[str, Any] = case_of(function)
        for placeholder, value in zip(function.inputs, inputs):
            case["feeds"][0][placeholder.op.name] = values.plain(value.numpy())
        return case

    @staticmethod
    def session_case(
        session: Any, run: Callable[[list[Any]], list[Any]], targets: Any, fetches: Any, feeds: Any
    ) -> dict[str, Any]:
        """`run` evaluates tensors in the session, unwatched."""
        source = session.graph
        library = source.as_graph_def().library
        graph = Decoder(library).graph(
            source, [each.name for each in fetches], [each.name for each in targets]
        )
        handles = [op for op in source.get_operations() if op.type in VARIABLES]
        source._unsafe_unfinalize()
        with source.as_default(), tf.control_dependencies(None):
            readers = {op.name: variable_reader(op) for op in handles}
        variables = {
            name: values.plain(run([read])[0]) for name, (test, read) in readers.items() if run([test])[0]
        }
        # TensorFlow 2 keys the feeds by references to their tensors.
        fed = {
            (key.deref() if hasattr(key, "deref") else key).op.name: values.plain(value)
            for key, value in feeds.items()
        }
        for node in graph["nodes"]:
            if node["name"] in variables:
                node.update(op="VarHandleOp" if node["op"] == "VarHandleOp" else "VariableV2", attrs={})
            elif node["name"] in fed and node["op"] != "Placeholder":
                node.update(op="Placeholder", inputs=[], after=[], attrs={})
        return {"graph": graph, "feeds": [fed], "variables": variables}
