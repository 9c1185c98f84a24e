"""A dataset under construction, and what all dataset ops are written with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from grapfuzz.corpus.case import UNKNOWN, Graph, Shape, Type
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features import control
from grapfuzz.generators.features.control import Body

VARIANT = Type("variant")
AUTOTUNE = -1


@dataclass(frozen=True)
class Dataset:
    handle: Value
    # The types and spans of an element's tensors; the refs mean nothing.
    components: tuple[Value, ...]
    is_infinite: bool = False

    @property
    def types(self) -> list[Type]:
        return [each.type for each in self.components]

    def reshaped(self, shape: Callable[[Shape], Shape]) -> "Dataset":
        components = (Value("", each.dtype, shape(each.shape), each.span) for each in self.components)
        return replace(self, components=tuple(components))


# Takes the pipeline's builder and the dataset so far. What else it takes is drawn unless it is given.
Stage: TypeAlias = Callable[..., Dataset]


@dataclass(frozen=True)
class Function:
    """What a dataset op calls for each element."""

    graph: Graph
    results: list[Value]
    captured: list[Value]


def emit(p: Builder, op: str, inputs: Sequence[Value], like: Dataset, **attrs: Any) -> Dataset:
    """Add a dataset op whose elements are as in `like`. Attributes that the target lacks are left out."""
    if op not in p.target.ops:
        raise Unfit(f"the target has no {op}")
    attrs["output_types"] = tuple(each.dtype for each in like.components)
    attrs["output_shapes"] = tuple(each.shape for each in like.components)
    known = {name: value for name, value in attrs.items() if name in p.target.ops[op].attrs or name[0] == "_"}
    return replace(like, handle=p.emit(op, inputs, VARIANT, **known))


def count(p: Builder, given: int | None, options: Sequence[int] = ()) -> Value:
    return p.const(p.choices.pick(options) if given is None else given, "int64")


def any_count(p: Builder, given: int | None, options: Sequence[int]) -> Value:
    """As `count`, where all from 0 to the largest option will do. It may come from an outer element."""
    at_hand = [each for each in p.pool if each.type == Type("int64")]
    if given is None and at_hand and p.choices.chance(weights.COMPUTED_COUNT):
        return p.within(p.choices.pick(at_hand), spans.Span(0, max(options)))
    return count(p, given, options)


def flags(p: Builder, *names: str) -> dict[str, bool]:
    """Attributes that are off by default, some of them set."""
    return dict.fromkeys(p.choices.subset(names, weights.DATASET_FLAG), True)


def ordered(p: Builder) -> dict[str, str]:
    """The attribute by which a parallel op keeps its order, whatever the options say; or its default."""
    return {"deterministic": "true"} if p.choices.chance(0.5) else {}


def require_one_shape(data: Dataset) -> None:
    if any(UNKNOWN in each.shape for each in data.components):
        raise Unfit("the elements differ in shape")


def function(p: Builder, arguments: Sequence[Value], body: Body, *, closed: bool | None = None) -> Function:
    """One that is `closed` captures nothing. It has no effects, unless `body` allows itself some."""
    if any(UNKNOWN in each.shape for each in arguments):
        raise Unfit("the elements differ in shape")
    inner, parameters = control.enter(p, arguments)
    inner.closed, inner.pure = p.choices.chance(0.5) if closed is None else closed, True
    results = list(map(inner.local, control.listed(body(inner, *parameters))))
    if any(each.node in inner.gated for each in results):
        raise Unfit("a function needs live results")
    captured = list(inner.captures)
    return Function(control.close(inner, parameters, captured, results), results, captured)
