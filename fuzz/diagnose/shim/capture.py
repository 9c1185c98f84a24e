"""Save calls of the script's graphs as cases, each as things stand just before it runs."""

from __future__ import annotations

import copy
import os
import pickle
import sys
import weakref
from typing import Any

import tensorflow as tf
from google.protobuf import json_format
from grapfuzz_worker.models.concrete import case_of_call
from grapfuzz_worker.models.tracing import case_of_callable
from grapfuzz_worker.protos import values
from grapfuzz_worker.protos.decode import Unreadable
from tensorflow.python.eager import context

from .graphs import FunctionCall, SessionCall
from .sessions import session_case


class Capture:
    """Of the calls named in `orders`. The process ends when it has them all."""

    def __init__(self, folder: str, orders: dict[str, Any]) -> None:
        self._path = os.path.join(folder, "captured")
        self._wanted, self._fatal = set(orders["calls"]), orders["fatal"]
        self._pending = set(self._wanted)
        self.iterators: weakref.WeakSet[Any] = weakref.WeakSet()

    def wants(self, which: dict[str, Any]) -> bool:
        return (which["name"], which["number"]) in self._wanted

    def offer(self, which: dict[str, Any], call: Any) -> None:
        if not self.wants(which):
            return
        try:
            case = self._case(call)
            case["settings"].update(rewriter=_rewriter(call), onednn=_uses_onednn())
            record = {"case": case}
        except Exception as error:
            record = {"unreadable": str(getattr(error, "message", error))}
        with open(self._path, "ab") as file:
            pickle.dump(dict(record, call=which), file, protocol=4)
        if (which["name"], which["number"]) == self._fatal:
            os._exit(0)

    def after(self, which: dict[str, Any]) -> None:
        """Once the call's results are kept."""
        self._pending.discard((which["name"], which["number"]))
        if not self._pending:
            os._exit(0)

    def _case(self, call: Any) -> Any:
        if isinstance(call, SessionCall):
            return session_case(call)
        if isinstance(call, FunctionCall):
            return self._function_case(call)
        return case_of_callable(call.dataset, (), {})

    def _function_case(self, call: FunctionCall) -> Any:
        """A generator cannot be saved, but the element that it gives next can. The call then reads that."""
        iterators = {id(each._iterator_resource): each for each in self.iterators}
        read = {
            id(each): iterators[id(each)] for each in (*call.inputs, *call.captured) if id(each) in iterators
        }
        iterated = {key: _next_of(iterator) for key, iterator in read.items()}
        # What it captures is an argument like any other, and a gradient's is known only to this call.
        function = copy.copy(call.function)
        function.set_external_captures([])
        case = case_of_call(function, [*call.inputs, *call.captured], iterated)
        _open_optionals(case["graph"], call.function.graph)
        stand_ins = {key: iter(dataset)._iterator_resource for key, dataset in iterated.items()}
        call.inputs, call.captured = (
            [stand_ins.get(id(each), each) for each in tensors] for tensors in (call.inputs, call.captured)
        )
        return case


def _open_optionals(graph: dict[str, Any], source: Any) -> None:
    """Keras returns its results in an Optional when it makes several steps in a call."""
    returned = source.structured_outputs
    if not isinstance(returned, tf.experimental.Optional) or returned.element_spec is None:
        return
    (optional,) = source.outputs
    specs = tf.nest.flatten(returned.element_spec, expand_composites=True)
    types = [(each.dtype.name, values.read_shape(each.shape.as_proto())) for each in specs]
    name, attrs = f"{optional.op.name}/value", {"output_shapes": [shape for _, shape in types]}
    graph["nodes"].append(
        {
            "name": name,
            "op": "OptionalGetValue",
            "inputs": [optional.op.name],
            "outputs": types,
            "attrs": attrs,
        }
    )
    graph["effects"].remove(optional.op.name)
    graph["results"] = [f"{name}:{port}" if port else name for port in range(len(types))]


def _next_of(iterator: Any) -> Any:
    element = iterator.get_next_as_optional()
    if not element.has_value():
        raise Unreadable("it reads an iterator that is at its end")
    return tf.data.Dataset.from_tensors(element.get_value())


def _rewriter(call: Any) -> dict[str, Any]:
    """The fields of RewriterConfig that the script has set."""
    config = call.session._config if isinstance(call, SessionCall) else context.context().config
    options = config.graph_options.rewrite_options
    fields = json_format.MessageToDict(options, preserving_proto_field_name=True)
    return {field: value for field, value in fields.items() if isinstance(value, (str, bool))}


def _uses_onednn() -> bool:
    port = sys.modules.get("tensorflow.python.util._pywrap_util_port")
    return bool(port and port.IsMklEnabled())
