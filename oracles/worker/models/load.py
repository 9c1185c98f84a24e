"""A user's model as a case, with the signatures by which it is called."""

from __future__ import annotations

import inspect
import json
import os
import runpy
import sys
import tempfile
import zipfile
from typing import Any

import tensorflow as tf

from ..protos.decode import Unreadable
from . import datasets, natively, options, saved_graphs
from .concrete import case_of
from .tracing import is_keras_model, traced

_HDF5 = (".h5", ".hdf5")


def load(path: str, function: str, fed: dict[str, Any], takes_any_op: bool) -> dict[str, Any]:
    """{"case": ...} or {"unreadable": cause}. `fed` has the dtype and shape of each feed, by name."""
    try:
        before = options.rewriter() if path.lower().endswith(".py") else None
        program = _program(path, function, fed)
        if isinstance(program, saved_graphs.Saved):
            return saved_graphs.model_of(program, takes_any_op)
        return _model(program) if before is None else _as_the_script_sets_it(_model(program), before)
    except Unreadable as error:
        return {"unreadable": str(error)}
    except saved_graphs.Damaged as error:
        return {"unreadable": str(error), "raised": "its checkpoint is damaged, or is another model's"}
    except (Exception, SystemExit) as error:  # The user's own code runs here, and may raise anything.
        return {"unreadable": _cause(error), "raised": type(error).__name__}


def fails(path: str, function: str, fed: dict[str, Any], call: dict[str, Any]) -> bool:
    """Whether the model that `load` reads fails when TensorFlow runs it with no optimizer."""
    program = _program(path, function, fed)
    if isinstance(program, saved_graphs.Saved):
        return saved_graphs.fails(program, call)
    return natively.function_fails(program, [], call)


def _program(path: str, function: str, fed: dict[str, Any]) -> Any:
    """A saved graph, or a ConcreteFunction."""
    name = os.path.basename(path).lower()
    if name.startswith("saved_model.pb"):
        return saved_graphs.saved_model(path)
    if not name.endswith((".py", ".keras", *_HDF5)):
        return saved_graphs.graph_file(path)
    fn = _from_script(path, function) if name.endswith(".py") else _keras_model(path)
    specs = {key: tf.TensorSpec(shape, dtype) for key, (dtype, shape) in fed.items()}
    args, kwargs = ([_keras_inputs(fn, specs)], {}) if is_keras_model(fn) else ([], _arguments(fn, specs))
    return traced(fn, args, kwargs)[0]


def _cause(error: BaseException) -> str:
    text = str(getattr(error, "message", error)).strip()
    # AutoGraph puts a traceback before the cause.
    if text.startswith("in user code"):
        return text.splitlines()[-1].strip()
    return text


def _from_script(path: str, name: str) -> Any:
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    sys.argv = [path]
    fn = runpy.run_path(path, run_name="grapfuzz_model").get(name)
    if not (callable(fn) or isinstance(fn, tf.data.Dataset)):
        raise Unreadable(f"it defines no function {name!r}")
    return fn


def _as_the_script_sets_it(model: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    # Whether it set them early enough for a dataset's functions cannot be told here.
    if not datasets.has_functions(model["case"]["graph"]):
        changed = {field: value for field, value in options.rewriter().items() if before.get(field) != value}
        model["case"]["settings"]["rewriter"] = changed
    return dict(model, xla_flags=options.xla_flags())


def _keras_model(path: str) -> Any:
    is_archive = not path.lower().endswith(_HDF5)
    if is_archive and not zipfile.is_zipfile(path):
        raise Unreadable(
            "it is damaged or cut short: a .keras file is a zip archive, and this file is not one"
        )
    with tempfile.TemporaryDirectory() as folder:
        # Keras goes by the suffix, in lower case only.
        link = os.path.join(folder, "model.keras" if is_archive else "model.h5")
        os.symlink(path, link)
        try:
            model = tf.keras.models.load_model(link, compile=False, safe_mode=True)
        except (OSError, zipfile.BadZipFile) as error:
            raise Unreadable(f"it is damaged or cut short: {error}") from None
        except ValueError as error:
            raise Unreadable(str(error).replace(link, path)) from None
    if is_archive:
        with zipfile.ZipFile(path) as archive:
            compiled = json.loads(archive.read("config.json")).get("compile_config") or {}
        # Otherwise Keras chooses by the machine's devices, as it does in the user's process.
        if isinstance(compiled.get("jit_compile"), bool):
            model.jit_compile = compiled["jit_compile"]
    return model


def _model(concrete: Any) -> dict[str, Any]:
    # A placeholder's name is its argument's, but for case and punctuation.
    named = [each.op for each in concrete.inputs if "_user_specified_name" in each.op.node_def.attr]
    inputs = {op.get_attr("_user_specified_name").decode(): op.name for op in named}
    return {"case": case_of(concrete), "signatures": {"": {"inputs": inputs, "outputs": {}}}}


def _arguments(fn: Any, specs: dict[str, Any]) -> dict[str, Any]:
    is_declared = getattr(fn, "input_signature", None) is not None
    if is_declared or isinstance(fn, (tf.types.experimental.ConcreteFunction, tf.data.Dataset)):
        return {}
    parameters = inspect.signature(fn).parameters
    for name, parameter in parameters.items():
        is_optional = parameter.default is not parameter.empty or "VAR" in parameter.kind.name
        if name not in specs and not is_optional:
            raise Unreadable(
                f"the dtype and shape of {name!r} are unknown: give the "
                "function an input_signature, or pass --feeds"
            )
    return {name: specs[name] for name in parameters if name in specs}


def _keras_inputs(model: Any, specs: dict[str, Any]) -> Any:
    if getattr(model, "inputs", None):
        structure = getattr(model, "_inputs_struct", model.input if model.inputs[1:] else model.inputs[0])
        return tf.nest.map_structure(lambda each: tf.TensorSpec(each.shape, each.dtype, each.name), structure)
    if not specs:
        raise Unreadable("the model does not declare its inputs: pass --feeds")
    inputs = [tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in specs.items()]
    return inputs if len(inputs) > 1 else inputs[0]
