"""Whatever a user can call, as a case: a function of any kind, a Keras model or a dataset."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from . import datasets, options
from .concrete import case_of


def case_of_callable(fn: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """One call, with these arguments as its feeds, and the optimizer as this process has set it."""
    return case_of_traced(fn, *traced(fn, args, kwargs))


def case_of_traced(fn: Any, concrete: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """From what `traced` gives for `fn`."""
    case = case_of(concrete, args, kwargs)
    fields, has_datasets = options.rewriter(), datasets.has_functions(case["graph"])
    case["settings"]["rewriter"] = options.in_force_for_datasets(fields) if has_datasets else fields
    for node in case["graph"]["nodes"] if is_keras_model(fn) else ():
        # `predict` drops the batch size once it has seen two.
        if node["op"] == "Placeholder" and node["attrs"].get("shape"):
            node["attrs"]["shape"] = [-1, *node["attrs"]["shape"][1:]]
    return case


def traced(fn: Any, args: Any, kwargs: Any) -> tuple[Any, Any, Any]:
    """A ConcreteFunction, and the arguments as it takes them. They may be TensorSpecs."""
    if isinstance(fn, tf.types.experimental.ConcreteFunction):
        concrete = fn
    else:
        function = _as_function(fn)
        concrete, spec = function.get_concrete_function(*args, **kwargs), function.function_spec
        if args or kwargs:
            bound = spec.function_type.bind_with_defaults(args, kwargs, spec.default_values)
            args, kwargs = bound.args, bound.kwargs
    if not any(map(_has_composite_elements, tf.nest.flatten(concrete.graph.structured_outputs))):
        return concrete, args, kwargs
    plainer = tf.function(lambda *a, **k: tf.nest.map_structure(_with_plain_elements, concrete(*a, **k)))
    return traced(plainer, args, kwargs)


def is_keras_model(fn: Any) -> bool:
    return hasattr(fn, "layers")


def _as_function(fn: Any) -> Any:
    if hasattr(fn, "get_concrete_function"):
        return fn
    if isinstance(fn, tf.data.Dataset):
        return tf.function(lambda: fn)
    if is_keras_model(fn) and getattr(fn, "jit_compile", None):
        return tf.function(fn, jit_compile=True)
    return tf.function(fn)


def _has_composite_elements(result: Any) -> bool:
    specs = tf.nest.flatten(result.element_spec) if isinstance(result, tf.data.Dataset) else ()
    return any(isinstance(each, (tf.SparseTensorSpec, tf.RaggedTensorSpec)) for each in specs)


def _with_plain_elements(result: Any) -> Any:
    """An iterator hands a sparse or ragged tensor over as one opaque value, which cannot be compared."""

    def parts(tensor: Any) -> Any:
        return (
            tensor
            if isinstance(tensor, tf.Tensor)
            else tuple(tf.nest.flatten(tensor, expand_composites=True))
        )

    if not _has_composite_elements(result):
        return result
    return result.map(lambda *element: tf.nest.map_structure(parts, element if element[1:] else element[0]))
