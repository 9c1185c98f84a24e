"""The rewrites of function_optimizer.cc and implementation_selector.cc.

No pattern reaches the code for the gradient of a single op, for a registered gradient function, or for a
function with type parameters, because a case cannot express any of them.
"""

from typing import Any

from grapfuzz.corpus.case import Element, Type
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.generators.building import spans
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import control, state
from grapfuzz.generators.features.control import Body
from grapfuzz.generators.features.counting import Counting
from grapfuzz.generators.pattern import pattern
from grapfuzz.generators.patterns import parts

rewrite = pattern("function_optimizer")

# What a function, and what its call, may be marked with. None of them changes a value.
_OF_FUNCTIONS: dict[str, Element] = {
    "_nospecialize": True,
    "_disable_call_shape_inference": True,
    "_implements": "an_interface",
    "_XlaMustCompile": False,
}
_OF_CALLS: dict[str, Element] = {
    "_lower_as_multi_device_function": True,
    "_grappler_do_not_remove": True,
    "_gradient_op_type": "PartitionedCall",
    "_XlaMustCompile": False,
}


def _call(b: Builder, body: Body, arguments: list[Value], **given: Any) -> list[Value]:
    """With drawn attributes on the function and on the call."""

    def drawn(attrs: dict[str, Element]) -> dict[str, Element]:
        return {} if b.draft.settings.xla else dict(b.choices.subset(attrs.items(), 0.1))

    attrs = drawn(_OF_FUNCTIONS) | given.pop("attrs", {})
    results = control.call(b, body, arguments, attrs=attrs, **given)
    b.edit(results[0].node, attrs=b.nodes[results[0].node].attrs | drawn(_OF_CALLS))
    return results


def _arguments(b: Builder) -> list[Value]:
    """Constants, some of them behind a control edge, among other values; one may be passed twice."""
    arguments = [b.varying()]
    for _ in range(b.choices.between(1, 2)):
        arguments.append(b.constant(arguments[0].dtype, parts.part_of(b, arguments[0].shape)))
        if b.choices.chance(0.3):
            b.control(b.identity(arguments[0]), arguments[-1])
    return b.choices.shuffled([*arguments, *b.choices.subset(arguments, 0.15)])


def _body(b: Builder, *parameters: Value) -> list[Value]:
    """Several results, among them parameters as they came and the same value twice."""
    if b.choices.chance(0.2):
        b.attempt(lambda: state.update(b, state.some_variable(b)))
    if b.choices.chance(0.2):
        parameters = tuple(_call(b, _body, list(parameters)))
    if b.choices.chance(0.15):
        parameters = (control.switch_merge(b, parameters[0], parts.step), *parameters[1:])
    computed = [parts.step(b, each) for each in b.choices.subset(parameters, 0.7) or parameters[:1]]
    return b.choices.shuffled([*computed, *b.choices.subset([*parameters, *computed], 0.25)])


def _some(b: Builder, results: list[Value]) -> list[Value]:
    return [b.identity(each) for each in b.choices.subset(results, 0.6) or results[-1:]]


def _in_library(b: Builder, body: Body) -> list[Value]:
    """The runtime inlines before Grappler can, except in a function that stays one."""
    return control.call(b, body, noinline=True, as_op=False)


@rewrite
def specialize_function(b: Builder) -> list[Value]:
    return _some(b, _call(b, _body, _arguments(b), noinline=True))


@rewrite
def specialize_function_called_twice(b: Builder) -> list[Value]:
    """A second call with the same signature shares the first one's specialization."""
    results = control.call(
        b, lambda b, *xs: [parts.step(b, each) for each in xs], _arguments(b), noinline=True
    )
    call = b.nodes[results[0].node]
    inputs = [b.values[ref] for ref in call.inputs]
    at = b.choices.below(len(inputs))
    if inputs[at].is_plain:
        inputs[at] = b.operand(inputs[at].dtype, inputs[at].shape, domain=inputs[at].span)
    span = spans.hull(*(each.span for each in results))
    again = b.emit_all(call.op, inputs, call.outputs, after=call.after, span=span, **call.attrs)[1]
    return [*_some(b, results), *_some(b, again)]


@rewrite
def inline_function_calls(b: Builder) -> list[Value]:
    return _in_library(b, lambda b: _some(b, _call(b, _body, _arguments(b), noinline=False)))


@pattern("function_optimizer", rewriter=PASSES["function_optimizer"].at("AGGRESSIVE"))
def inline_function_marked_noinline(b: Builder) -> list[Value]:
    """The only call of the top level that is left for Grappler to inline. It may be fetched itself."""
    results = _call(b, _body, _arguments(b), noinline=True, as_op=b.choices.chance(0.4))
    return b.choices.pick((_some(b, results), results))


@rewrite
def inline_function_in_a_frame(b: Builder) -> list[Value]:
    """A call or a branch in a loop that is already lowered. What has no operand there needs the frame's."""

    def framed(b: Builder) -> list[Value]:
        x = b.varying()
        outer = b.operand(x.dtype, x.shape)

        def callee(inner: Builder, *given: Value) -> Value:
            return parts.step(inner, given[0] if given else inner.constant(x.dtype, x.shape))

        def body(inner: Builder, _: Value, each: Value) -> Value:
            arguments = inner.choices.pick(([each], [each], [outer, each], [each, outer], []))
            if inner.choices.chance(0.3):
                return control.branch(inner, control.predicate(inner), [callee] * 2, arguments, as_v1=False)[
                    0
                ]
            return _call(inner, callee, arguments, noinline=False, as_op=inner.choices.chance(0.6))[0]

        counting = Counting(b.choices.between(1, 3), limit_inside=b.choices.chance(0.5))
        return control.loop(b, body, [x], trips=counting, as_v1=True)

    return _in_library(b, framed)


def _updating_call(b: Builder) -> list[Value]:
    variable = state.some_variable(b)

    def body(b: Builder, x: Value) -> list[Value]:
        state.update(b, variable, x)
        return b.choices.pick(([x], [state.read(b, variable)]))

    results = _call(b, body, [b.varying(variable.dtype, variable.shape)], noinline=False)
    return [*b.choices.subset(results), state.read(b, variable)]


@rewrite
def inline_function_with_side_effects(b: Builder) -> list[Value]:
    return _in_library(b, _updating_call)


@pattern("function_optimizer", runtime="session")
def inline_symbolic_gradient(b: Builder) -> Value:
    if b.parent:
        raise Unfit("the runtime does not find it in a function that it instantiates")
    x = b.varying(b.choices.pick(("float32", "float64")), domain=spans.SMALL)
    inner, (parameter,) = control.enter(b, [x])
    result = parameter
    for _ in range(b.choices.between(1, 2)):
        op = b.choices.pick(("Neg", "Square", "Tanh", "Sin", "Mul", "Sub"))
        result = inner.op(op, result, parameter) if op in ("Mul", "Sub") else inner.op(op, result)
    inputs = [x, b.operand(x.dtype, x.shape, domain=spans.SMALL)]
    span = spans.around(1024) if b.draft.tame else spans.ANY
    return b.emit(
        "SymbolicGradient", inputs, x.type, span=span, f=control.close(inner, [parameter], [], [result])
    )


@pattern("implementation_selector")
def select_implementation(b: Builder) -> list[Value]:
    """A function with twins for other devices. It may be the forward or the backward one of a pair."""
    if b.draft.settings.xla or b.is_compiled:
        raise Unfit("only Grappler selects")
    own, *others = b.choices.pick((("GPU", "CPU"), ("TPU", "GPU", "CPU"), ("", "CPU"), ("CPU", "GPU")))
    role = b.choices.pick(("", "backward_function_name", "forward_function_name"))
    attrs = {"api_implements": "interface", "api_preferred_device": own} | ({role: "partner"} if role else {})
    twins = tuple({"api_preferred_device": each} for each in others)
    return _some(b, _call(b, _body, _arguments(b), attrs=attrs, twins=twins))


@pattern("implementation_selector")
def select_device_index(b: Builder) -> list[Value]:
    names = tuple(b.choices.shuffled(b.choices.subset(("CPU", "GPU", "TPU"), 0.7) or ["CPU"]))
    index = b.emit("DeviceIndex", [], Type("int32"), span=spans.SMALL, device_names=names)
    return control.branch(b, index, [parts.step] * (len(names) + 1), [b.varying()], lowered=False)
