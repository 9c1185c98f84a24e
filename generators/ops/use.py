"""One use of an op: what its form needs to draw the missing operands and attributes, and to add the node."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from grapfuzz.corpus.case import DTYPES, INTEGERS, Shape, Type
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder
from grapfuzz.generators.building.choices import Unfit
from grapfuzz.generators.building.scope import Value
from grapfuzz.generators.building.spans import ANY, Span

# Takes a Use, then the op's operands, each of which may be None; adds the node and gives its first output.
Form: TypeAlias = Callable[..., Value]
Operand: TypeAlias = Value | None
Ints: TypeAlias = Sequence[int] | None

NOT_SCALAR = range(1, 6)
MATRICES = range(2, 5)


def require(condition: object) -> None:
    if not condition:
        raise Unfit("the operands do not fit the op")


class Use:
    def __init__(self, b: Builder, op: str, dtype: str | None, attrs: dict[str, Any]) -> None:
        self.b, self.choices, self.op, self.attrs = b, b.choices, op, attrs
        self.spec = b.target.ops[op]
        self._wanted = dtype
        self._first: Value | None = None

    def dtypes(self, attr: str = "T", among: Sequence[str] = DTYPES) -> Sequence[str]:
        accepted = self.b.kernels.dtypes(self.op, self.b.runs_on, attr)
        return accepted if among is DTYPES else [dtype for dtype in accepted if dtype in among]

    def dtype(self, attr: str = "T", among: Sequence[str] = DTYPES) -> str:
        """The dtype of an op that has no operand to take it from."""
        return self._wanted or self.b.dtype_for(among=self.dtypes(attr, among))

    def first(
        self,
        given: Operand,
        rank: int | range | None = None,
        *,
        attr: str = "T",
        among: Sequence[str] = DTYPES,
        shape: Shape | None = None,
        filled: bool = False,
        domain: Span = ANY,
    ) -> Value:
        """The operand that decides the dtype. A given one is checked; a missing one is drawn."""
        if given is None:
            dtypes = self.dtypes(attr, (self._wanted,) if self._wanted else among)
            given = self.b.operand(dtypes, shape, rank=rank, filled=filled, domain=domain)
        require(rank is None or given.rank in ((rank,) if isinstance(rank, int) else rank))
        require((among is DTYPES or given.dtype in among) and not (filled and 0 in given.shape))
        self._first = given
        return given

    def other(self, given: Operand, shape: Shape, *, dtype: str | None = None, domain: Span = ANY) -> Value:
        """A further operand of this shape, by default of the first one's dtype."""
        first = self._first
        assert first is not None
        dtype = dtype or first.dtype
        if given is not None:
            require((given.dtype, given.shape) == (dtype, shape))
            return given
        may_repeat = (first.dtype, first.shape) == (dtype, shape) and domain.holds(first.span)
        if may_repeat and self.choices.chance(weights.SAME_OPERAND):
            return first
        return self.b.operand(dtype, shape, domain=domain, sources=weights.PARTNER_SOURCES)

    def index_dtype(self, attr: str) -> str:
        """A dtype for the indices that the type attribute governs, if the op has that attribute."""
        if attr in self.attrs:
            return str(self.attrs.pop(attr))
        if attr in self.spec.attrs and self.choices.chance(weights.WIDE_INDEX):
            is_listed = self.b.draft.settings.xla and self.spec.attrs[attr].allowed
            return self.choices.pick(self.dtypes(attr, INTEGERS if is_listed else ("int32", "int64")))
        return "int32"

    def index(
        self, values: ArrayLike, attr: str = "", *, dtype: str = "", shape: Shape | None = None
    ) -> Value:
        """Axes, sizes or indices as an operand: a constant, or now and then fed."""
        is_fed = self.choices.chance(weights.FED_INDEX) and "XLA" not in self.b.runs_on
        return (self.b.fed if is_fed else self.b.const)(values, dtype or self.index_dtype(attr), shape)

    def data_index(
        self, values: ArrayLike, attr: str = "", *, dtype: str = "", shape: Shape | None = None
    ) -> Value:
        """Indices on which no shape depends, and which a model seldom knows ahead of time."""
        make = self.b.fed if self.choices.chance(weights.FED_DATA_INDEX) else self.b.const
        return make(values, dtype or self.index_dtype(attr), shape)

    def position(self, length: int, *, may_stray: bool) -> int:
        """An index, a label or an id. It may stray beyond its bounds where the op says what happens then."""
        if may_stray and self.choices.chance(weights.STRAY_INDEX):
            return self.choices.pick((length, -1, length + 3, -length - 1))
        return self.choices.below(length)

    def axis(self, given: int | None, rank: int) -> int:
        """An axis, counted from either end."""
        if given is None:
            given = self.choices.pick([*range(rank), *range(rank), *range(-rank, 0)])
        require(-rank <= given < rank)
        return given

    def attr(self, name: str, options: Sequence[Any] = ()) -> Any:
        """An attribute: as given, one of the options, or any that the registry allows. None if absent."""
        declared = self.spec.attrs.get(name)
        if declared is None:
            return self.attrs.get(name)
        if name not in self.attrs:
            allowed = [each for each in options if not declared.allowed or each in declared.allowed]
            self.attrs[name] = self.choices.pick(allowed if options else declared.allowed or (False, True))
        return self.attrs[name]

    def emit(
        self, inputs: Sequence[Value], shape: Sequence[int], dtype: str = "", span: Span | None = None
    ) -> Value:
        """Add the node. By default its values are zeros, or are taken from inputs like the first operand."""
        assert dtype or self._first
        return self.emit_all(inputs, [Type(dtype or (self._first or inputs[0]).dtype, tuple(shape))], span)

    def emit_all(self, inputs: Sequence[Value], outputs: Sequence[Type], span: Span | None = None) -> Value:
        if span is None:
            span = spans.hull(spans.ZERO, *(each.span for each in inputs if each.dtype == outputs[0].dtype))
        attrs = {name: tuple(each) if isinstance(each, list) else each for name, each in self.attrs.items()}
        values = self.b.emit_all(self.op, inputs, outputs, span=span, **attrs)[1]
        self.b.offer(*(each for each in values if each.dtype == values[0].dtype))
        return values[0]
