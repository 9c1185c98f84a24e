"""Mutations that leave the wiring alone: of a dtype, a shape, a value, an attribute, an op or a setting."""

from collections.abc import Callable

from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import needs_a_session
from grapfuzz.corpus.case import FLOATS, UNKNOWN, Attr, Case, Tensor, edits
from grapfuzz.corpus.target import Target
from grapfuzz.generators import focus
from grapfuzz.generators.building import tensors, weights
from grapfuzz.generators.building.choices import Choices, Unfit
from grapfuzz.generators.building.kernels import kernels_of, needs_onednn
from grapfuzz.generators.building.pinning import pinned
from grapfuzz.generators.hazards.feeding import feed_intermediates

# Ops of one signature and one shape rule.
_KIN = (
    ("Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum", "SquaredDifference"),
    ("Neg", "Abs", "Relu", "Relu6", "Elu", "Floor", "Sign", "Square", "Tanh", "Sigmoid", "Sin", "Softsign"),
    ("Less", "LessEqual", "Greater", "GreaterEqual"),
    ("Max", "Min", "Sum"),
    ("ArgMax", "ArgMin"),
    ("Transpose", "ConjugateTranspose"),
)
# Attributes on which no type depends.
_FREE_ATTRS: dict[str, tuple[Attr, ...]] = {
    "_lower_using_switch_merge": (True, False),
    "parallel_iterations": tuple(weights.PARALLEL_ITERATIONS),
    "reverse": (True, False),
    "alpha": (0.0, 0.25, 1.0, 2.0),
    "epsilon": (0.25, 0.001),
}
# Their kernels or attributes tie them to particular float types in ways that the registry does not tell.
_TIED = ("Bitcast", "Complex", "Resize", "Fused", "Quant", "Dataset", "TensorList", "Pool", "Conv", "Empty")


def _checked(case: Case, target: Target) -> Case:
    if not kernels_of(target, case.settings).run_all(case):
        raise Unfit("an op has no kernel")
    return case


def change_dtype(case: Case, choices: Choices, target: Target) -> Case:
    used = {each.dtype for node in case.walk() for each in node.outputs}
    old = choices.pick([dtype for dtype in FLOATS if dtype in used])
    new = choices.pick([dtype for dtype in FLOATS if dtype != old])
    for node in case.walk():
        spec = target.ops.get(node.op)
        is_tied = spec is None or any(each.dtype == old for each in (*spec.inputs, *spec.outputs))
        if is_tied or any(word in node.op for word in _TIED) or node.op in ("Real", "Imag", "Angle"):
            raise Unfit(f"{node.op} is tied to its dtypes")
    return _checked(edits.retype(case, {old: new}), target)


def change_shape(case: Case, choices: Choices, target: Target) -> Case:
    """Tell TensorFlow more or less of a shape."""
    node = choices.pick(
        [
            each
            for each in case.graph.nodes
            if each.op in ("Placeholder", "EnsureShape") and each.outputs[0].is_fixed
        ]
    )
    shape = tuple(choices.pick((size, size, UNKNOWN)) for size in node.outputs[0].shape or ())
    return edits.with_node(case, replace(node, attrs=node.attrs | {"shape": shape}))


def change_value(case: Case, choices: Choices, target: Target) -> Case:
    fixed = pinned(case, target)
    node = choices.pick(
        [
            each
            for each in case.graph.nodes
            if each.op in ("Const", "Placeholder") and each.name not in fixed
            if each.outputs[0].dtype in FLOATS and each.outputs[0].is_fixed
        ]
    )
    old = node.attrs.get("value") or case.feeds[0][node.name]
    assert isinstance(old, Tensor)
    style = choices.weighted(weights.WILD_STYLES if choices.chance(weights.WILD) else weights.CONSTANT_STYLES)
    if old.size > 4096:
        style = "uniform"
    values, _ = tensors.draw_tensors(choices, old.dtype, old.shape, style, count=len(case.feeds))
    if node.op == "Const":
        return edits.with_node(case, replace(node, attrs={"value": values[0]}))
    return replace(
        case, feeds=tuple(feeds | {node.name: each} for feeds, each in zip(case.feeds, values, strict=True))
    )


def change_attribute(case: Case, choices: Choices, target: Target) -> Case:
    fixed = pinned(case, target)
    node, name = choices.pick(
        [
            (node, name)
            for node in case.graph.nodes
            for name in node.attrs
            if name in _FREE_ATTRS and (node.name not in fixed or any(node.bodies()))
        ]
    )
    return edits.with_node(case, replace(node, attrs=node.attrs | {name: choices.pick(_FREE_ATTRS[name])}))


def change_op(case: Case, choices: Choices, target: Target) -> Case:
    fixed, types = pinned(case, target), case.graph.types()
    node, kin = choices.pick(
        [
            (node, kin)
            for node in case.graph.nodes
            for kin in _KIN
            if node.op in kin and node.name not in fixed and types[node.inputs[0]].dtype in FLOATS
        ]
    )
    return _checked(edits.with_node(case, replace(node, op=choices.pick(kin))), target)


def change_setting(case: Case, choices: Choices, target: Target) -> Case:
    if case.settings.xla:  # What compiles as a whole can be clustered, but not the reverse.
        return replace(case, settings=replace(case.settings, xla="cluster"))
    drawn = focus.draw_settings(choices, target, focus.UNFOCUSED)
    options: dict[str, object] = {
        "onednn": drawn.onednn or (case.settings.onednn and needs_onednn(case)),
        "rewriter": drawn.rewriter,
        "threads": choices.pick((1, 4)),
        "data": focus.draw_data_options(choices, target, focus.UNFOCUSED) if case.datasets else {},
    }
    # Grappler is not meant to meet a raw loop in a function.
    if not needs_a_session(case) and not any(node.op == "Enter" for node in case.graph.nodes):
        options["runtime"] = choices.pick(target.runtimes)
    name = choices.pick(list(options))
    return replace(case, settings=replace(case.settings, **{name: options[name]}))


TWEAKS: dict[str, Callable[[Case, Choices, Target], Case]] = {
    "dtype": change_dtype,
    "shape": change_shape,
    "value": change_value,
    "attribute": change_attribute,
    "op": change_op,
    "setting": change_setting,
    "feed": feed_intermediates,
}
