"""Note where the script asks for XLA, and in a run without XLA hide those marks until a graph is saved."""

from __future__ import annotations

import sys
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import def_function

from . import nodes
from .journal import Journal

# It is there from 2.13 on. Without it no function's mark can be hidden, so the function gets none.
_functions: Any = sys.modules.get("tensorflow.python.eager.polymorphic_function.atomic_function")
_CAN_HIDE = hasattr(_functions, "from_func_graph")


def overrule(switches: dict[str, Any], journal: Journal) -> None:
    _overrule_jit_compile(switches, journal)
    _overrule_attributes(switches, journal)


def _overrule_jit_compile(switches: dict[str, Any], journal: Journal) -> None:
    """Without XLA a function is traced as with `jit_compile=False`, unless it is traced to be saved."""

    def overruled(name: str) -> property:
        def get(function: Any) -> Any:
            if vars(function).get(name):
                journal.note(asks_to_compile=True)
                return switches["compiles"] or (_CAN_HIDE and _is_saving()) or None
            return vars(function).get(name)

        return _stored(name, get)

    def marked(function: Any) -> Any:
        """What has been traced earlier may be saved too, as a signature."""
        own = vars(function)["_attributes"]
        asks = vars(function).get("_jit_compile")
        return {**own, switches["must_compile"]: True, "_noinline": True} if asks else own

    for name in ("_jit_compile", "_experimental_compile"):  # The second is its name up to 2.4.
        setattr(def_function.Function, name, overruled(name))
    if _CAN_HIDE and not switches["compiles"]:
        def_function.Function._attributes = _stored("_attributes", marked)


def _stored(name: str, get: Any) -> property:
    return property(get, lambda function, value: vars(function).update({name: value}))


def _is_saving() -> bool:
    return bool(sys.modules["tensorflow.python.saved_model.save_context"].in_save_context())


def _overrule_attributes(switches: dict[str, Any], journal: Journal) -> None:
    """A saved model has only the attribute that `jit_compile` leaves. `jit_scope` leaves another."""
    must_compile = switches["must_compile"]
    marks = {must_compile: "asks_to_compile", switches["may_compile"]: "asks_for_clusters"}
    # The names of the functions whose mark is hidden. Python copies a function's mark to each of its calls.
    hidden = set()

    def hide(_: str, attrs: Any) -> Any:
        for mark, meaning in marks.items():
            # A flag, an AttrValue, or a function that gives one.
            if mark in attrs and getattr(attrs[mark], "b", attrs[mark]):
                journal.note(**{meaning: True})
                if switches["compiles"]:
                    continue
                if isinstance(attrs, dict):
                    attrs[nodes.WHEN_SAVED + mark] = attrs[mark]
                else:
                    attrs[nodes.WHEN_SAVED + mark].CopyFrom(attrs[mark])
                del attrs[mark]
        return attrs

    def hide_on_node(op: str, attrs: Any) -> None:
        hide(op, attrs)
        if op.endswith("PartitionedCall") and attrs["f"].func.name in hidden:
            attrs[nodes.WHEN_SAVED + must_compile].b = True

    nodes.on_entry(hide_on_node)
    enter_scope = tf.Graph._attr_scope
    tf.Graph._attr_scope = lambda graph, attrs: enter_scope(graph, hide("", dict(attrs)))
    if _CAN_HIDE:
        define, allowed = _functions.from_func_graph, _functions.attributes_lib
        if hasattr(allowed, "MONOMORPHIC_FUNCTION_ALLOWLIST"):  # Python refuses any other attribute.
            allowed.MONOMORPHIC_FUNCTION_ALLOWLIST |= {nodes.WHEN_SAVED + mark for mark in marks}

        def define_hidden(name: Any, graph: Any, attrs: Any, *rest: Any, **keywords: Any) -> Any:
            attrs = hide("", dict(attrs or {}))
            if nodes.WHEN_SAVED + must_compile in attrs:
                hidden.add(tf.compat.as_str(name))
            return define(name, graph, attrs, *rest, **keywords)

        _functions.from_func_graph = define_hidden
