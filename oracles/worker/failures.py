"""Failures on demand, inside TensorFlow, with which `doctor` proves that they are detected."""

from __future__ import annotations

import ctypes

import tensorflow as tf


def provoke(failure: str) -> None:
    if failure == "segfault":
        ctypes.string_at(0)
    graph = tf.Graph()
    if failure == "abort":
        graph.create_op("Abort", [], [], attrs={"error_msg": tf.compat.v1.AttrValue(s=b"self-test")})
    else:
        with graph.as_default():
            tf.compat.v1.FIFOQueue(1, tf.int32).dequeue()
    tf.compat.v1.Session(graph=graph).run(graph.get_operations()[-1])
