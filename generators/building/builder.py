"""The builder, with which ops, features and patterns are written. It draws whatever it is not told."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grapfuzz.corpus.case import (
    COMPLEX,
    DTYPES,
    INTEGERS,
    UNKNOWN,
    Attr,
    Shape,
    Tensor,
    Type,
    numpy_dtype,
    port,
)
from grapfuzz.generators.building import spans, tensors, weights
from grapfuzz.generators.building.choices import Unfit
from grapfuzz.generators.building.scope import MOST_POOLED, Scope, Value
from grapfuzz.generators.building.spans import ANY, LIMITS, Span

__all__ = ["Builder", "Unfit", "Value"]

# Operands come from the latest values, which keeps graphs deep and the cost of a node flat.
_RECENT = 24


class Builder(Scope):
    def op(self, name: str, *operands: Any, dtype: str | None = None, **given: Any) -> Value:
        """Add an op of the table, and give its first output (`outputs` gives all).

        Operands and attributes that are left out, or None, are drawn; `dtype` is then the first operand's.
        Those that are given are used as they are, unless that would be undefined behaviour.
        """
        return self.draft.ops.add(self, name, *operands, dtype=dtype, **given)

    def dtypes_for(self, *ops: str, among: Sequence[str] = DTYPES) -> list[str]:
        """The values of `T` with which all these ops run here."""
        accepted = [self.kernels.usable, *(self.kernels.dtypes(op, self.runs_on) for op in ops)]
        return [dtype for dtype in among if all(dtype in each for each in accepted)]

    def dtype_for(self, *ops: str, among: Sequence[str] = DTYPES) -> str:
        return self._draw_dtype(self.dtypes_for(*ops, among=among))

    def available(self, *ops: str) -> str:
        """One of these ops that the target has, such as Add or AddV2."""
        return self.choices.pick([op for op in ops if op in self.target.ops])

    def shape(self, rank: int | range | None = None, *, filled: bool = False) -> Shape:
        return tensors.draw_shape(self.choices, rank, filled=filled)

    def operand(
        self,
        dtype: str | Sequence[str] = DTYPES,
        shape: Shape | None = None,
        *,
        rank: int | range | None = None,
        filled: bool = False,
        domain: Span = ANY,
        sources: dict[str, int] = weights.SOURCES,
    ) -> Value:
        """A value of one of the dtypes, from anywhere. In a tame case it lies in the domain."""
        dtypes = (dtype,) if isinstance(dtype, str) else dtype
        domain = domain if self.draft.tame else ANY
        source = "" if self.draft.source else self.choices.weighted(sources)
        if source == "pool" and (found := self._pooled(dtypes, shape, rank, filled, domain)):
            return found
        dtype = self._draw_dtype(dtypes) if len(dtypes) != 1 else dtypes[0]
        shape = self.shape(rank, filled=filled) if shape is None else shape
        if self.draft.source:
            return self.draft.source(self, dtype, shape, domain)
        if source == "constant":
            return self.constant(dtype, shape, domain=domain)
        fresh = self.input(dtype, shape, domain=domain)
        if source == "later output":
            return self.attempt(lambda: self.later_output(fresh)) or fresh
        if source == "producer":
            made = self.attempt(lambda: self.op(self.choices.pick(self.draft.ops.shape_preserving), fresh))
            if made and made.type == fresh.type and self._suits(made, domain):
                return made
        return fresh

    def varying(
        self, dtype: str | Sequence[str] = DTYPES, shape: Shape | None = None, **wanted: Any
    ) -> Value:
        """An `operand` that is not itself a constant, so that what reads it is seldom folded away."""
        return self.operand(dtype, shape, sources=weights.VARYING_SOURCES, **wanted)

    def input(self, dtype: str, shape: Shape, *, domain: Span = ANY, style: str | None = None) -> Value:
        """A new fed value."""
        # In a wild case each set of feeds gets a style of its own.
        sets = len(self.draft.feeds)
        drawn = [
            tensors.draw_tensors(
                self.choices,
                dtype,
                shape,
                style or self._style(weights.INPUT_STYLES, dtype, shape),
                domain,
                count,
            )
            for count in ([sets] if self.draft.tame else [1] * sets)
        ]
        values = [tensor for some, _ in drawn for tensor in some]
        value = self.feed(values, spans.hull(*(span for _, span in drawn)))
        self.offer(value)
        return value

    def feed(self, values: Sequence[Tensor], span: Span = ANY) -> Value:
        """A value that Grappler cannot know: these tensors in turn, one for each set of feeds."""
        root, first = self.root, values[0]
        if self.closed or root.closed:
            return (self if self.closed else root).tensor(first, span)
        told = self._declared(first.shape)
        with root.on(""):
            value = root.emit("Placeholder", (), first.type, span=span, **told)
        for index, feeds in enumerate(self.draft.feeds):
            feeds[value.ref] = values[index % len(values)]
        if told and self.draft.settings.runtime == "session" and self.choices.chance(weights.ENSURE_SHAPE):
            with root.on("CPU:0" if "XLA" in root.runs_on else root.device):
                ensure = partial(root.emit, "EnsureShape", [value], value.type, span=span, **told)
                return root.attempt(ensure) or value
        return value

    def constant(self, dtype: str, shape: Shape, *, domain: Span = ANY, style: str | None = None) -> Value:
        """A Const with drawn values."""
        style = style or self._style(weights.CONSTANT_STYLES, dtype, shape)
        (value,), span = tensors.draw_tensors(self.choices, dtype, shape, style, domain)
        return self.tensor(value, span)

    def const(self, value: ArrayLike, dtype: str = "int32", shape: Shape | None = None) -> Value:
        """A Const with these values. One number fills the shape."""
        return self.tensor(*_literal(value, dtype, shape))

    def fed(self, value: ArrayLike, dtype: str = "int32", shape: Shape | None = None) -> Value:
        """As `const`, but fed."""
        tensor, span = _literal(value, dtype, shape)
        return self.feed([tensor], span)

    def tensor(self, value: Tensor, span: Span = ANY) -> Value:
        return self.emit("Const", (), value.type, span=span, value=value)

    def identity(self, value: Value, after: Sequence[Value | str] = ()) -> Value:
        value = self.local(value)
        return self.emit("Identity", [value], self._declared_type(value), span=value.span, after=after)

    def within(self, value: Value, span: Span) -> Value:
        """The value if it is known to lie in the span; otherwise one forced into it."""
        if span.holds(value.span):
            return value
        if value.dtype in LIMITS:
            span = span.meet(LIMITS[value.dtype])
            span = Span(math.ceil(span.low), math.floor(span.high))
        if value.span == ANY:  # Minimum and Maximum would let a NaN through.
            low = self.const(span.low, value.dtype, value.shape)
            value = self.op("Select", self.op("Greater", value, low), value, low)
        elif value.span.low < span.low:
            value = self.op("Maximum", value, self.const(span.low, value.dtype))
        if value.span.high > span.high:
            value = self.op("Minimum", value, self.const(span.high, value.dtype))
        return Value(value.ref, value.dtype, value.shape, span)

    def later_output(self, value: Value) -> Value:
        """The same value as output 1 of a node, whose output 0 is another value or dead."""
        way = self.choices.pick(("IdentityN", "Switch", "Unpack", "Split"))
        if way == "Switch":
            truth = (self.const if self.choices.chance(weights.CONSTANT_PREDICATE) else self.fed)(
                True, "bool"
            )
            name, outputs = self.emit_all(way, [value, truth], [value.type] * 2, span=value.span)
            self.gated[name] -= 1  # Output 1 is as live as the value.
            if not self.gated[name]:
                del self.gated[name]
            return outputs[1]
        pair = [self.input(value.dtype, value.shape), value]
        attrs: dict[str, Any] = {}
        if way == "Unpack":
            pair, attrs = [self.op("Pack", pair, axis=0)], {"axis": 0}
        elif way == "Split":
            pair = [self.const(0), self.op("ConcatV2", pair, axis=0)]
        return self.emit_all(way, pair, [value.type] * 2, span=value.span, **attrs)[1][1]

    def _draw_dtype(self, options: Sequence[str]) -> str:
        table = weights.XLA_DTYPES if self.draft.settings.xla else weights.DTYPES
        return self.choices.weighted({dtype: weight for dtype, weight in table.items() if dtype in options})

    def _declared_type(self, value: Value) -> Type:
        node = self.nodes[value.node]
        return node.outputs[port(value.ref)]

    def _pooled(
        self, dtypes: Sequence[str], shape: Shape | None, rank: int | range | None, filled: bool, domain: Span
    ) -> Value | None:
        ranks = (rank,) if isinstance(rank, int) else rank
        pool = self.pool[-_RECENT:]
        if self.parent and not self.closed:
            pool = self.parent.pool[-_RECENT // 4 :] + pool
        fitting = [
            each
            for each in pool
            if each.dtype in dtypes
            and (shape is None or each.shape == shape)
            and (ranks is None or len(each.shape) in ranks)
            and not (filled and 0 in each.shape)
        ]
        if not fitting:
            return None
        found = fitting[-1 - min(self.choices.below(len(fitting)), self.choices.below(len(fitting)))]
        if self._suits(found, domain):
            return found
        if found.dtype in COMPLEX or not self.choices.chance(weights.CLAMP):
            return None
        return self.attempt(lambda: self.within(found, domain.meet(spans.MODEST)))

    def _suits(self, value: Value, domain: Span) -> bool:
        return not self.draft.tame or domain.meet(spans.tame(value.dtype)).holds(value.span)

    def _style(self, styles: dict[str, int], dtype: str, shape: Shape) -> str:
        if math.prod(shape) > MOST_POOLED:
            return "uniform"
        is_wild = not self.draft.tame and self.choices.chance(weights.WILD_TENSOR)
        if self.draft.settings.xla and dtype in INTEGERS:  # They have no special values to keep rare.
            is_wild |= self.choices.chance(weights.XLA_WILD_INTEGERS)
        return self.choices.weighted(weights.WILD_STYLES if is_wild else styles)

    def _declared(self, shape: Shape) -> dict[str, Any]:
        told = self.choices.weighted(weights.DECLARED_SHAPES)
        if told == "some dimensions":
            shape = tuple(self.choices.pick((size, UNKNOWN)) for size in shape)
        attrs: dict[str, Attr] = {} if told == "nothing" else {"shape": shape}
        return attrs


def _literal(value: ArrayLike, dtype: str, shape: Shape | None) -> tuple[Tensor, Span]:
    array = np.asarray(value)
    shape = array.shape if shape is None else shape
    if dtype == "string":
        return Tensor(dtype, shape, tuple(array.reshape(-1).tolist())), ANY
    if array.dtype.kind == "c":
        return Tensor(dtype, shape, Tensor.of(array.astype(numpy_dtype(dtype))).values), ANY
    flat = array.reshape(-1).tolist()
    span = spans.of(flat)
    if not LIMITS.get(dtype, ANY).holds(span):
        raise Unfit(f"{dtype} cannot hold {value!r}")
    return Tensor(dtype, shape, tensors.spell(flat, dtype)), span
