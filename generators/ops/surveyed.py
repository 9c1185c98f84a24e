"""The ops that have no form. They are called as the survey of the target has called them.

A case compares strings by their hashes, and bitcasts quantized values from integers and back. A stateful
random op is run only for its crashes and errors, because its values cannot be compared.
"""

from collections.abc import Callable
from typing import Any

from grapfuzz.corpus.calls import QUANTIZED, Call, Given, Made
from grapfuzz.corpus.case import DTYPES, Node, Type
from grapfuzz.corpus.target import Op, implied_attrs
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.spans import Span

_BUCKETS = 1 << 20


def any_call(b: Builder) -> list[Value]:
    """Of a drawn op: its outputs, in dtypes that any op takes."""
    calls = b.kernels.calls
    return read_call(b, b.choices.pick(calls[b.choices.pick(list(calls))]))


def call_behind(b: Builder, op: str, prepare: Callable[[Value], Value]) -> list[Value]:
    """Of this op, on what `prepare` makes of a first operand."""
    call = b.choices.pick(b.kernels.calls.get(op, ()))
    given = call.operands[0]
    if not isinstance(given, Given) or not given.domain or given.quantized:
        raise Unfit("the operand is not free")
    domain = Span(*given.domain)
    first = _inside(prepare(b.varying(given.value.dtype, given.value.shape, domain=domain)), domain)
    if first.type != given.value.type:
        raise Unfit("the call was not tried on such an operand")
    return read_call(b, call, first)


def read_call(b: Builder, call: Call, first: Value | None = None) -> list[Value]:
    values = [readable(b, each) for each in _outputs(b, call, first) if each.dtype != "variant"]
    if not b.target.ops[call.op].stateful:  # What reads a random number is not compared.
        b.offer(*values)
    return values


def quantized(b: Builder, value: Value, dtype: str) -> Value:
    return b.emit("Bitcast", [value], Type(dtype, value.shape))


def readable(b: Builder, value: Value) -> Value:
    if value.dtype in QUANTIZED:
        return b.emit("Bitcast", [value], Type(QUANTIZED[value.dtype], value.shape))
    if value.dtype == "string":
        hashed = Type("int64", value.shape)
        return b.emit("StringToHashBucketFast", [value], hashed, span=Span(0, _BUCKETS), num_buckets=_BUCKETS)
    return value


def _outputs(b: Builder, call: Call, first: Value | None = None, *, is_inner: bool = False) -> list[Value]:
    spec = b.target.ops[call.op]
    if "XLA" in b.runs_on or (spec.stateful and b.pure):
        raise Unfit("the call was not tried here")
    # Which operands are constant decides what is folded, so now and then all are.
    is_constant = b.choices.chance(weights.CONSTANT_CALL)
    inputs = [
        _outputs(b, each.call, is_inner=True)[each.port]
        if isinstance(each, Made)
        else _operand(b, each, is_constant=is_constant, is_free=not is_inner)
        for each in call.operands[first is not None :]
    ]
    return b.emit_all(call.op, [first, *inputs] if first else inputs, call.outputs, **_stated(call, spec))[1]


def _operand(b: Builder, given: Given, *, is_constant: bool, is_free: bool) -> Value:
    tensor, value = given.value, None
    if given.domain and is_free and not b.choices.chance(weights.SURVEYED_OPERAND):
        domain, draw = Span(*given.domain), b.constant if is_constant else b.operand
        value = b.attempt(lambda: _inside(draw(tensor.dtype, tensor.shape, domain=domain), domain))
    if value is None:
        is_real = tensor.dtype in DTYPES and not isinstance(tensor.values, bytes)
        span = spans.of(map(float, tensor.values)) if is_real else spans.ANY
        is_fed = not (is_constant or given.must_be_known) and b.choices.chance(weights.FED_DATA_INDEX)
        value = b.feed([tensor], span) if is_fed else b.tensor(tensor, span)
    return quantized(b, value, given.quantized) if given.quantized else value


def _inside(value: Value, domain: Span) -> Value:
    """In a wild case too, as nothing is known of the op beyond its domain."""
    if not domain.holds(value.span):
        raise Unfit("the operand may lie outside the domain")
    return value


def _stated(call: Call, spec: Op) -> dict[str, Any]:
    """The attributes that are no defaults, and do not follow from the types."""
    implied = implied_attrs(spec, Node("", call.op, (), call.outputs, call.attrs), call.operand_types())
    stated = {name for name in call.attrs.keys() - implied if call.attrs[name] != spec.attrs[name].default}
    for side in (spec.inputs, spec.outputs):
        lists = list(filter(None, (each.number_attr or each.type_list_attr for each in side)))
        stated.update(lists if len(lists) > 1 else ())
    stated.update(name for name in call.attrs.keys() - implied if spec.attrs[name].required)
    return {name: value for name, value in call.attrs.items() if name in stated}
