"""Step in where a node enters a graph, made in Python or read from a file, and where it leaves for a file."""

from __future__ import annotations

import itertools
from typing import Any, Callable

import tensorflow as tf
from tensorflow.python.framework import importer, ops

# It is given a node's op, and its attributes to change in place.
Edit = Callable[[str, Any], None]
# TensorFlow ignores an attribute with this prefix. In a file, it takes the place of the one without.
WHEN_SAVED = "_when_saved_"


def on_entry(edit: Edit) -> None:
    make, prepare = ops._NodeDef, importer._ProcessGraphDefParam

    def make_edited(*arguments: Any, **keywords: Any) -> Any:
        node = make(*arguments, **keywords)
        edit(node.op, node.attr)
        return node

    def prepare_edited(*arguments: Any) -> Any:
        copy = tf.compat.v1.GraphDef()
        copy.CopyFrom(prepare(*arguments))
        return _edited(copy, edit)

    ops._NodeDef, importer._ProcessGraphDefParam = make_edited, prepare_edited


def on_exit(edit: Edit) -> None:
    serialize = tf.Graph._as_graph_def

    def serialize_edited(*arguments: Any, **keywords: Any) -> Any:
        graph, version = serialize(*arguments, **keywords)
        return _edited(graph, edit), version

    tf.Graph._as_graph_def = serialize_edited


def restore(_: str, attrs: Any) -> None:
    """Give a node or a function the attributes that the script meant it to have."""
    for name in [each for each in attrs if each.startswith(WHEN_SAVED)]:
        attrs[name[len(WHEN_SAVED) :]].CopyFrom(attrs[name])
        del attrs[name]


def _edited(graph: Any, edit: Edit) -> Any:
    for node in itertools.chain(graph.node, *(each.node_def for each in graph.library.function)):
        edit(node.op, node.attr)
    for function in graph.library.function:
        edit("", function.attr)
    return graph
