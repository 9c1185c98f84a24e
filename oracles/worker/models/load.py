"""A user's model as a case, with the signatures by which it is called."""

from __future__ import annotations

import inspect
import os
import re
import runpy
import sys
from typing import Any

import tensorflow as tf

from ..protos.decode import Unreadable
from . import saved_graphs
from .concrete import case_of


def load(path: str, function: str, fed: dict[str, Any]) -> dict[str, Any]:
    """{"case": ...} or {"unreadable": cause}. `fed` has the dtype and shape of each feed, by name."""
    specs = {name: tf.TensorSpec(shape, dtype) for name, (dtype, shape) in fed.items()} if fed else {}
    try:
        if path.endswith(".py"):
            return _traced(_defined(path, function), specs)
        if path.endswith(".keras"):
            return _traced(tf.keras.models.load_model(path, compile=False, safe_mode=True), specs)
        if os.path.basename(path).startswith("saved_model.pb"):
            return saved_graphs.saved_model(path)
        return saved_graphs.graph_file(path)
    except Unreadable as error:
        return {"unreadable": str(error)}
    except (Exception, SystemExit) as error:  # The user's own code runs here, and may raise anything.
        return {"unreadable": f"{type(error).__name__}: {_cause(error)}"}


def _cause(error: BaseException) -> str:
    text = str(getattr(error, "message", error)).strip()
    # AutoGraph and Sessions each put a traceback before the cause.
    if text.startswith("in user code"):
        return text.splitlines()[-1].strip()
    return re.split(r"\nNode: '.*'\n", text)[-1]


def _defined(path: str, name: str) -> Any:
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    sys.argv = [path]
    defined = runpy.run_path(path, run_name="grapfuzz_model")
    if not callable(defined.get(name)):
        raise Unreadable(f"it defines no function {name!r}")
    return defined[name]


def _traced(function: Any, specs: dict[str, Any]) -> dict[str, Any]:
    """A ConcreteFunction, a Keras model, a tf.function or a plain function."""
    if isinstance(function, tf.types.experimental.ConcreteFunction):
        concrete = function
    elif hasattr(function, "layers"):
        concrete = _inference(function, specs)
    elif getattr(function, "input_signature", None) is not None:
        concrete = function.get_concrete_function()
    else:
        parameters = inspect.signature(function).parameters
        for name, parameter in parameters.items():
            is_optional = parameter.default is not parameter.empty or "VAR" in parameter.kind.name
            if name not in specs and not is_optional:
                raise Unreadable(
                    f"nothing says what {name!r} is: give the function an input_signature, or pass --feeds"
                )
        traced = function if hasattr(function, "get_concrete_function") else tf.function(function)
        concrete = traced.get_concrete_function(**{name: specs[name] for name in parameters if name in specs})
    # A placeholder's name is its argument's, but for case and punctuation.
    named = [each.op for each in concrete.inputs if "_user_specified_name" in each.op.node_def.attr]
    inputs = {op.get_attr("_user_specified_name").decode(): op.name for op in named}
    return {"case": case_of(concrete), "signatures": {"": {"inputs": inputs, "outputs": {}}}}


def _inference(model: Any, specs: dict[str, Any]) -> Any:
    if getattr(model, "inputs", None):
        inputs = [tf.TensorSpec(each.shape, each.dtype, each.name) for each in model.inputs]
        structure = model.input if len(inputs) > 1 else inputs[0]
        argument = tf.nest.pack_sequence_as(structure, inputs)
    elif specs:
        inputs = [tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in specs.items()]
        argument = inputs if len(inputs) > 1 else inputs[0]
    else:
        raise Unreadable("the model does not declare its inputs: pass --feeds")
    return tf.function(lambda inputs: model(inputs, training=False)).get_concrete_function(argument)
