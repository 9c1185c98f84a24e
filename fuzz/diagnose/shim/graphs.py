"""One call of each kind of graph that a script can run: how to make it, and how to see what it did."""

from __future__ import annotations

import re
from typing import Any, Callable

import tensorflow as tf

_MOST_IN_NAME = 3
# To read a variable takes a copy of it.
_MOST_ELEMENTS = 1 << 26


class FunctionCall:
    runtime = "function"

    def __init__(
        self, function: Any, inputs: list[Any], captured: list[Any], run: Callable[..., Any]
    ) -> None:
        """There is a tensor for each of the function's placeholders: first its own, then what it captures."""
        self.function, self.inputs, self.captured, self._run = function, inputs, captured, run
        self.graph: Any = function
        self.name = _plain_name(re.sub(r"^__inference_|_\d+$", "", function.name.decode()))

    def run(self) -> Any:
        return self._run(self.inputs, self.captured)

    def outputs(self, returned: Any) -> list[Any]:
        return _arrays(returned)

    def variables(self) -> dict[str, Any]:
        by_handle = {id(getattr(each, "_handle", None)): each for each in self.function.graph.variables}
        variables = (by_handle[id(each)] for each in (*self.inputs, *self.captured) if id(each) in by_handle)
        named: dict[str, Any] = {}
        for index, variable in enumerate(filter(_can_be_read, variables)):
            name = variable.name.rpartition(":")[0]
            named[f"{name} (number {index})" if name in named else name] = variable
        return named


class SessionCall:
    runtime = "session"

    def __init__(
        self,
        session: Any,
        fetches: list[str],
        targets: list[str],
        feeds: dict[str, Any],
        run: Callable[[list[tuple[Any, Any]]], Any],
    ) -> None:
        self.session, self.fetches, self.targets, self.feeds = session, fetches, targets, feeds
        self._run = run
        # Tensors with their values, to be fed beside the script's own.
        self.more_feeds: list[tuple[Any, Any]] = []
        self.graph: Any = (session.graph._graph_key, *fetches, *targets)
        self.name = f"Session.run({', '.join([*fetches, *targets][:_MOST_IN_NAME])})"

    def run(self) -> Any:
        return self._run(self.more_feeds)

    def outputs(self, returned: Any) -> list[Any]:
        return list(returned or ())

    def variables(self) -> dict[str, Any]:
        """Through the nodes that each variable brings for this, as more would change the script's graph."""
        everyone = self.session.graph.get_collection(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES)
        variables = list(filter(_can_be_read, everyone))
        try:
            return dict(self.session.run({each.op.name: each for each in variables})) if variables else {}
        except tf.errors.OpError:  # Some have no value yet.
            return {}


class DatasetCall:
    """The taking of one element, or of what the whole dataset reduces to."""

    runtime = "dataset"
    name = "a dataset"

    def __init__(self, dataset: Any, run: Callable[[], Any]) -> None:
        self.dataset, self.run = dataset, run
        self.graph: Any = dataset

    def outputs(self, returned: Any) -> list[Any]:
        return _arrays(returned)

    def variables(self) -> dict[str, Any]:
        return {}


class IteratorStart(DatasetCall):
    """This is when tf.data rewrites a dataset."""

    runtime = "iterator"
    name = "iter(dataset)"


def _can_be_read(variable: Any) -> bool:
    return bool(variable.dtype != tf.variant and (variable.shape.num_elements() or 0) <= _MOST_ELEMENTS)


def _plain_name(name: str) -> str:
    """A gradient's holds the serial number of its function, which another run need not repeat."""
    gradient = re.fullmatch(r"__backward_(.*)_\d+", name)
    return f"the gradient of {_plain_name(gradient[1])}" if gradient else name


def _arrays(structure: Any) -> list[Any]:
    """Of the tensors in it that hold numbers or strings."""
    arrays = []
    for part in tf.nest.flatten(structure):
        if isinstance(part, tf.experimental.Optional):
            arrays += _arrays(part.get_value()) if part.has_value() else []
            continue
        tensors = (each for each in tf.nest.flatten(part, expand_composites=True) if hasattr(each, "_numpy"))
        arrays += [each._numpy() for each in tensors if each.dtype not in (tf.resource, tf.variant)]
    return arrays
