"""Keep track of the script's calls of graphs: of its tf.functions, of Session.run and of its datasets."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import sys
import threading
import weakref
from typing import Any, Iterator

import tensorflow as tf
from tensorflow.python.client.session import BaseSession
from tensorflow.python.data.ops import iterator_ops
from tensorflow.python.data.ops.dataset_ops import DatasetV2
from tensorflow.python.eager import function

from .folding import folded
from .graphs import DatasetCall, FunctionCall, IteratorStart, SessionCall
from .journal import Journal, described
from .results import Results, updates

_LIBRARIES = (os.path.dirname(os.__file__), os.path.dirname(__file__), "<")


def watch(journal: Journal, results: Results, capture: Any) -> None:
    """`capture` is a Capture, or None."""
    watcher = _Watcher(journal, results, capture)
    _watch_sessions(watcher)
    if hasattr(tf, "function"):
        _watch_functions(watcher, journal)
    if hasattr(iterator_ops, "OwnedIterator"):
        _watch_datasets(watcher, capture)


class _Watcher:
    def __init__(self, journal: Journal, results: Results, capture: Any) -> None:
        self._journal, self._results, self._capture = journal, results, capture
        self._numbers: collections.Counter[str] = collections.Counter()
        self._turns: collections.Counter[int] = collections.Counter()
        self._serials = itertools.count()
        self._of_objects: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._of_fetches: dict[Any, int] = {}
        self._failed: set[str] = set()
        self._thread, self._lock = threading.local(), threading.Lock()

    def run(self, call: Any) -> Any:
        """Make a call of one of the kinds in `graphs`."""
        if getattr(self._thread, "is_ours", False):
            return call.run()
        which, turn = self._counted(call)
        with self._unwatched():
            if self._capture:
                self._capture.offer(which, call)
        before = self._variables(call, turn)
        self._journal.note(running=which)
        try:
            returned = call.run()
        except tf.errors.OpError as error:
            self._results.keep(which, error=described(error)["code"])
            if not (call.runtime == "dataset" and isinstance(error, tf.errors.OutOfRangeError)):
                self._failed.add(which["name"])
                self._journal.note(failed=which, failure=described(error))
            raise
        finally:
            self._journal.note(running=None)
        if self._results.wants(turn) or (self._capture and self._capture.wants(which)):
            with self._unwatched():
                outputs = [folded(each) for each in call.outputs(returned)]
                self._results.keep(
                    which, outputs=outputs, updates=updates(before, self._variables(call, turn))
                )
        else:
            self._journal.note(has_unkept_calls=True)
        if self._capture:
            self._capture.after(which)
        return returned

    def _counted(self, call: Any) -> tuple[dict[str, Any], int]:
        """The fields of `grapfuzz.diagnose.outcome.GraphCall`, and how often its graph has been called."""
        place = users_line()
        name = f"the dataset read at {place or 'some place'}" if call.runtime == "dataset" else call.name
        with self._lock:
            graph = self._serial(call.graph)
            self._numbers[name] += 1
            self._turns[graph] += 1
            number, turn = self._numbers[name], self._turns[graph]
        which = {"name": name, "number": number, "runtime": call.runtime, "graph": graph, "place": place}
        return dict(which, follows_failure=name in self._failed), turn

    def _serial(self, graph: Any) -> int:
        known: Any = self._of_fetches if isinstance(graph, tuple) else self._of_objects
        if graph not in known:
            known[graph] = next(self._serials)
        return int(known[graph])

    def _variables(self, call: Any, turn: int) -> dict[str, Any]:
        with self._unwatched():
            if self._results.wants_variables(turn):
                return {name: folded(value) for name, value in call.variables().items()}
        return {}

    @contextlib.contextmanager
    def _unwatched(self) -> Iterator[None]:
        """For what we run ourselves. If that fails, it must not become the script's failure."""
        was_ours, self._thread.is_ours = getattr(self._thread, "is_ours", False), True
        try:
            with _off_tape():
                yield
        except Exception as error:
            self._journal.note(oversight=described(error))
        finally:
            self._thread.is_ours = was_ours


def _off_tape() -> Any:
    tapes = sys.modules.get("tensorflow.python.eager.record") or sys.modules["tensorflow.python.eager.tape"]
    return tapes.stop_recording()


def users_line() -> str:
    """The innermost line of the user's own that is running."""
    frame: Any = sys._getframe()
    while frame:
        path = frame.f_code.co_filename
        if not (path.startswith(_LIBRARIES) or "-packages" in path):
            return f"{os.path.basename(path)}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


def _watch_sessions(watcher: _Watcher) -> None:
    run, make = BaseSession._do_run, BaseSession._make_callable_from_options

    def run_watched(self: Any, handle: Any, targets: Any, fetches: Any, feeds: Any, *rest: Any) -> Any:
        def run_with(more: list[tuple[Any, Any]]) -> Any:
            # TensorFlow 2 keys the feeds by references to their tensors.
            added = {each.ref() if hasattr(each, "ref") else each: value for each, value in more}
            return run(self, handle, targets, fetches, {**feeds, **added}, *rest)

        fed = {(key.deref() if hasattr(key, "deref") else key).name: value for key, value in feeds.items()}
        names = [each.name for each in fetches], [each.name for each in targets]
        return watcher.run(SessionCall(self, *names, fed, run_with))

    def make_watched(self: Any, options: Any) -> Any:
        """This is how Keras runs a graph in TensorFlow 1. It takes no more feeds."""
        made, names = make(self, options), (list(options.fetch), list(options.target))
        return lambda *values, **keywords: watcher.run(
            SessionCall(self, *names, dict(zip(options.feed, values)), lambda _: made(*values, **keywords))
        )

    BaseSession._do_run, BaseSession._make_callable_from_options = run_watched, make_watched


def _watch_functions(watcher: _Watcher, journal: Journal) -> None:
    run = function.ConcreteFunction._call_flat

    def run_watched(self: Any, inputs: Any, captured_inputs: Any, *rest: Any, **keywords: Any) -> Any:
        def run_on(own: Any, captured: Any) -> Any:
            return run(self, own, captured, *rest, **keywords)

        if not tf.executing_eagerly():  # It is being traced into another graph.
            return run_on(inputs, captured_inputs)
        journal.note(has_functions=True)
        return watcher.run(FunctionCall(self, inputs, captured_inputs, run_on))

    function.ConcreteFunction._call_flat = run_watched


def _watch_datasets(watcher: _Watcher, capture: Any) -> None:
    owned = iterator_ops.OwnedIterator
    create = owned._create_iterator

    def create_noted(self: Any, dataset: Any) -> None:
        start = IteratorStart(dataset, lambda: create(self, dataset))
        watcher.run(start) if tf.executing_eagerly() else start.run()
        self._grapfuzz_dataset = dataset
        if capture:
            capture.iterators.add(self)

    def watched(take: Any) -> Any:
        def take_watched(self: Any) -> Any:
            if not (tf.executing_eagerly() and hasattr(self, "_grapfuzz_dataset")):
                return take(self)
            return watcher.run(DatasetCall(self._grapfuzz_dataset, lambda: take(self)))

        return take_watched

    def whole(consume: Any) -> Any:
        def consume_watched(self: Any, *arguments: Any, **keywords: Any) -> Any:
            call = DatasetCall(self, lambda: consume(self, *arguments, **keywords))
            return watcher.run(call) if tf.executing_eagerly() else call.run()

        return consume_watched

    for name in ("reduce", "get_single_element"):
        if hasattr(DatasetV2, name):
            setattr(DatasetV2, name, whole(getattr(DatasetV2, name)))
    owned._create_iterator = create_noted
    owned._next_internal = watched(owned._next_internal)
    owned.get_next_as_optional = watched(owned.get_next_as_optional)
