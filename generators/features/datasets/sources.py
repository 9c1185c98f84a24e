"""The datasets that read no other."""

from collections.abc import Callable

from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.features.datasets.dataset import Dataset, any_count, count, emit


def numbers(p: Builder) -> Dataset:
    length = any_count(p, None, (3, 2, 4, 1, 6, 0))
    like = Dataset(length, (Value("", "int64", (), spans.hull(length.span, spans.ZERO)),))
    if p.choices.chance(0.15):
        return emit(p, "RangeDataset", [length, count(p, 0), count(p, -1)], like)
    return emit(p, "RangeDataset", [count(p, 0), length, count(p, 1)], like)


def slices(p: Builder) -> Dataset:
    length = p.choices.between(1, 5)
    values = [_tensor(p, length) for _ in range(p.choices.weighted(weights.COMPONENTS))]
    return emit(p, "TensorSliceDataset", values, Dataset(values[0], tuple(values)).reshaped(lambda s: s[1:]))


def single(p: Builder, *values: Value) -> Dataset:
    values = values or (_tensor(p),)
    return emit(p, "TensorDataset", values, Dataset(values[0], values))


def no_files(p: Builder) -> Dataset:
    """A reader of an empty list of files. The rewrites that look for a reader find it all the same."""
    names, plain, size = p.const([], "string", (0,)), p.const("", "string"), count(p, 16)
    like = Dataset(names, (Value("", "string", ()),))
    op = p.choices.pick(("TextLineDataset", "TFRecordDataset", "FixedLengthRecordDatasetV2"))
    operands = [count(p, 0), size, count(p, 0), size, plain] if op.startswith("Fixed") else [plain, size]
    return emit(p, op, [names, *operands], like)


def _tensor(p: Builder, *leading: int) -> Value:
    draw = p.constant if p.closed else p.operand
    return draw(p.dtype_for("Add"), (*leading, *p.shape(range(3), filled=True)))


_SOURCES: tuple[Callable[[Builder], Dataset], ...] = (numbers, slices, numbers, slices, single)


def any_source(p: Builder) -> Dataset:
    return p.choices.pick(_SOURCES)(p)
