"""Keep track of the script's calls of graphs: of its tf.functions, and of Session.run."""

from __future__ import annotations

import collections
import contextlib
import re
from typing import Any, Callable, Iterator

import tensorflow as tf
from tensorflow.python.client.session import BaseSession
from tensorflow.python.eager import function

from .journal import Journal, described

_MOST_IN_NAME = 3


def watch(journal: Journal, capture: Any) -> None:
    """`capture` is a Capture, or None."""
    counts: collections.Counter[str] = collections.Counter()
    failed: set[str] = set()

    @contextlib.contextmanager
    def watched(name: str, as_case: Callable[[], dict[str, Any]]) -> Iterator[None]:
        counts[name] += 1
        if capture:
            capture.offer(name, counts[name], as_case)
        call = {"name": name, "number": counts[name], "follows_failure": name in failed}
        journal.note(running=call)
        try:
            yield
        except tf.errors.OpError as error:
            failed.add(name)
            journal.note(failed=call, failure=described(error))
            raise
        finally:
            journal.note(running=None)

    run_session = BaseSession._do_run

    def run_watched(self: Any, handle: Any, targets: Any, fetches: Any, feeds: Any, *rest: Any) -> Any:
        names = [each.name for each in (*fetches, *targets)][:_MOST_IN_NAME]

        def evaluate(tensors: list[Any]) -> Any:
            return run_session(self, None, [], tensors, {}, None, None)

        with watched(
            f"Session.run({', '.join(names)})",
            lambda: capture.session_case(self, evaluate, targets, fetches, feeds),
        ):
            return run_session(self, handle, targets, fetches, feeds, *rest)

    BaseSession._do_run = run_watched
    if not hasattr(tf, "function"):
        return
    call_function = function.ConcreteFunction._call_flat

    def call_watched(self: Any, inputs: Any, *rest: Any, **keywords: Any) -> Any:
        if not tf.executing_eagerly():  # It is being traced into another graph.
            return call_function(self, inputs, *rest, **keywords)
        journal.note(has_functions=True)
        with watched(
            re.sub(r"^__inference_|_\d+$", "", self.name.decode()),
            lambda: capture.function_case(self, inputs),
        ):
            return call_function(self, inputs, *rest, **keywords)

    function.ConcreteFunction._call_flat = call_watched
