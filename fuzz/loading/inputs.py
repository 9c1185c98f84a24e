"""Inputs made from a signature. Only running a model tells which sizes and indices it takes."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from grapfuzz.checking.limits import for_case, for_loading
from grapfuzz.corpus.case import (
    COMPLEX,
    INTEGERS,
    UNKNOWN,
    VALUE_DTYPES,
    Case,
    Node,
    Shape,
    Step,
    Tensor,
    numpy_dtype,
)
from grapfuzz.corpus.case.edits import tensors
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.loading.examples import Feature, parsed_features
from grapfuzz.oracles.lab import Lab, Limits

_SETS, _SETS_IN_A_ROUND = 3, 6
# After this many rounds in a row without an input that the model takes, there are no more to be had.
_MOST_BARREN_ROUNDS = 8
_MOST_EXAMPLES = 8
_MOST_ELEMENTS = 1 << 28
_MOST_WORDS = 8
_NUMERALS = (b"1", b"2", b"3")


@dataclass(frozen=True)
class _Style:
    # The sizes of an unknown first dimension, and of the other unknown ones.
    batch: int
    length: int
    # Integers lie in range(*integers), and floats are multiples of 1/8 from `least` to 2.
    integers: tuple[int, int]
    least: float
    # Strings are drawn from these, or else from the model's own vocabulary.
    words: tuple[bytes, ...] = ()
    # If it is set, floats are multiplied by it, and are no round numbers.
    scale: float | None = None


# The likeliest to be accepted first. Later ones suit divisors, logarithms, images, tiny tables, and
# parsers of numbers.
_STYLES = (
    _Style(batch=2, length=2, integers=(0, 2), least=-2),
    _Style(batch=1, length=8, integers=(0, 8), least=-2),
    _Style(batch=3, length=3, integers=(1, 3), least=0.125, words=_NUMERALS),
    _Style(batch=1, length=64, integers=(0, 2), least=0),
    _Style(batch=1, length=1, integers=(0, 1), least=0.125, words=(b"",)),
    _Style(batch=1, length=224, integers=(1, 2), least=0),
)


class Inputs:
    """For a case without feeds: `given` in each set, and values made up for the other placeholders."""

    def __init__(
        self, lab: Lab, case: Case, given: Mapping[str, Tensor], limits: Callable[[Case], Limits] = for_case
    ) -> None:
        self._lab, self._case, self._given, self.limits = lab, case, dict(given), limits
        self.unfed = [node for node in case.graph.parameters() if node.name not in given]
        # What is fed says how large a batch is.
        types = case.graph.types()
        batches = (
            value.shape[0] for name, value in given.items() if (types[name].shape or ())[:1] == (UNKNOWN,)
        )
        self._batch = next(batches, None)
        self._words = _vocabulary(case) if self.unfed else ()
        self._features = parsed_features(case, lab.target) if self.unfed else {}
        self._taken: list[_Style] = []

    def first(self) -> Case:
        """With a few sets that the model takes, or else with one that it does not."""
        if not self.unfed:
            return _calling(self._case, [self._given])
        styles, accepted = list(enumerate(_STYLES)), list[dict[str, Tensor]]()
        while styles and len(accepted) < _SETS:
            tried, styles = styles[: _SETS - len(accepted)], styles[_SETS - len(accepted) :]
            sets = [self._made(style, seed) for seed, style in tried]
            if (taken := self._takes(sets)) is None:
                break
            accepted += itertools.compress(sets, taken)
            self._taken += (style for _, style in itertools.compress(tried, taken))
        return _calling(self._case, accepted or [self._made(_STYLES[0], 0)])

    def more(self) -> Iterator[Case]:
        """Without end, in the styles that the model has taken: with other sizes, ranges and scales."""
        random, barren = np.random.default_rng(0), 0
        while self._taken and barren < _MOST_BARREN_ROUNDS:
            styles = (
                _varied(self._taken[random.integers(len(self._taken))], random)
                for _ in range(_SETS_IN_A_ROUND)
            )
            sets = [self._made(style, int(random.integers(1 << 32))) for style in styles]
            accepted = list(itertools.compress(sets, self._takes(sets) or ()))
            barren = 0 if accepted else barren + 1
            if accepted:
                yield _calling(self._case, accepted)

    def _takes(self, sets: list[dict[str, Tensor]]) -> list[bool] | None:
        """Whether the baseline gives values for each. None if it dies, or does not start."""
        steps = (step for index in range(len(sets)) for step in (Step("restart"), Step("call", index)))
        case = replace(self._case, feeds=tuple(sets), schedule=tuple(steps)[1:])
        calls = self._lab.run(case, BASELINE, self.limits(case), values=False).calls
        if len(calls) == len(sets):
            return [not call.error for call in calls]
        # One set alone may have killed it.
        alone = [self._takes([each]) for each in sets] if len(sets) > 1 else []
        return [bool(each and each[0]) for each in alone] if any(alone) else None

    def _made(self, style: _Style, seed: int) -> dict[str, Tensor]:
        random = np.random.default_rng(seed)
        style = dataclasses.replace(style, words=style.words or self._words, batch=self._batch or style.batch)
        made = {}
        for node in self.unfed:
            features = self._features.get(node.name)
            own = (
                dataclasses.replace(style, words=self._examples(features, style, random))
                if features
                else style
            )
            made[node.name] = _values(node.outputs[0].dtype, _shape(node, style), own, random)
        return self._given | made

    def _examples(
        self, features: Sequence[Feature], style: _Style, random: np.random.Generator
    ) -> tuple[bytes, ...]:
        def values(feature: Feature) -> Tensor:
            size = feature.size * (int(random.integers(1, 4)) if feature.is_ragged else 1)
            return _values(
                feature.dtype, (style.length, size) if feature.is_a_list else (size,), style, random
            )

        records = [
            [
                {each.key: values(each) for each in features if each.is_a_list is lists}
                for lists in (False, True)
            ]
            for _ in range(_MOST_EXAMPLES)
        ]
        plain = msgspec.to_builtins(records, builtin_types=(bytes,))
        return tuple(self._lab.ask("examples", for_loading(), records=plain))


def _varied(style: _Style, random: np.random.Generator) -> _Style:
    """Half the time it keeps its sizes and its integers, as few models take any."""
    scaled = dataclasses.replace(style, scale=2.0 ** int(random.integers(-3, 5)))
    if random.random() < 0.5:
        return scaled
    least, end = style.integers
    return dataclasses.replace(
        scaled, batch=int(random.integers(1, 5)), integers=(least, end << int(random.integers(5)))
    )


def _vocabulary(case: Case) -> tuple[bytes, ...]:
    """A few words of each table, and one that is likely in none."""
    lists = (each for each in tensors(case) if each.dtype == "string" and len(each.shape) == 1)
    return (*(word for each in lists for word in each.array()[:_MOST_WORDS]), _NUMERALS[0])


def _calling(case: Case, feeds: Sequence[dict[str, Tensor]]) -> Case:
    """Each set once; a lone one twice, as a leak shows only on a later call."""
    steps = [Step("call", index) for index in range(len(feeds))]
    return replace(case, feeds=tuple(feeds), schedule=tuple(steps if len(steps) > 1 else steps * 2))


def _shape(node: Node, style: _Style) -> Shape:
    wanted = node.outputs[0]
    if wanted.dtype not in VALUE_DTYPES:
        raise BadInput(f"the input {node.name!r} is a {wanted.dtype}, which cannot be fed")
    # Of an unknown rank, the styles try a scalar, a vector, a matrix and an image.
    declared = (UNKNOWN,) * {1: 0, 8: 1, 64: 4}.get(style.length, 2) if wanted.shape is None else wanted.shape
    shape = tuple(
        size if size != UNKNOWN else style.length if axis else style.batch
        for axis, size in enumerate(declared)
    )
    if np.prod(shape, dtype=float) > _MOST_ELEMENTS:
        raise BadInput(f"the input {node.name!r} is too large to make up, at {wanted}: pass --feeds")
    return shape


def _values(dtype: str, shape: Shape, style: _Style, random: np.random.Generator) -> Tensor:
    if dtype == "string":
        return Tensor.of(
            np.asarray(np.array(style.words, object)[random.integers(len(style.words), size=shape)], object)
        )
    if dtype == "bool" or dtype in INTEGERS:
        numbers = random.integers(*((0, 2) if dtype == "bool" else style.integers), size=shape)
        return Tensor.of(np.asarray(numbers).astype(dtype))
    if style.scale is None:
        real, imaginary = random.integers(int(style.least * 8), 17, size=(2, *shape)) / 8
    else:
        real, imaginary = random.uniform(style.least, 2, size=(2, *shape)) * style.scale
    value = real + 1j * imaginary if dtype in COMPLEX else real
    return Tensor.of(np.asarray(value).astype(numpy_dtype(dtype)))
