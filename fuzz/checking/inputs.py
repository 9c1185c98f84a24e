"""Inputs made from a signature. Only running a model tells which sizes and indices it takes."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import (
    COMPLEX,
    INTEGERS,
    UNKNOWN,
    VALUE_DTYPES,
    Case,
    Node,
    Step,
    Tensor,
    numpy_dtype,
)
from grapfuzz.corpus.case.edits import tensors
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.examination.limits import for_case, is_large
from grapfuzz.oracles.lab import Lab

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


# The likeliest to be accepted first. Later ones suit divisors, logarithms, images, tiny tables, and
# parsers of numbers and of tf.Example.
_STYLES = (
    _Style(batch=2, length=2, integers=(0, 2), least=-2),
    _Style(batch=1, length=8, integers=(0, 8), least=-2),
    _Style(batch=3, length=3, integers=(1, 3), least=0.125, words=_NUMERALS),
    _Style(batch=1, length=64, integers=(0, 2), least=0),
    _Style(batch=1, length=1, integers=(0, 1), least=0.125, words=(b"",)),
    _Style(batch=1, length=224, integers=(1, 2), least=0),
)


def with_inputs(lab: Lab, case: Case, given: Mapping[str, Tensor]) -> Case:
    """The case with `given` in each set of feeds, and values made up for the other placeholders."""
    unfed = [node for node in case.graph.parameters() if node.name not in given]
    if not unfed:
        return _calling(case, [dict(given)])
    # What is fed says how large a batch is.
    types = case.graph.types()
    batches = [value.shape[0] for name, value in given.items() if (types[name].shape or ())[:1] == (UNKNOWN,)]
    made, accepted, wanted = [], [], 2 if is_large(case) else 3
    words = _vocabulary(case)
    for seed, style in enumerate(_STYLES):
        random, batch = np.random.default_rng(seed), next(iter(batches), style.batch)
        style = dataclasses.replace(style, words=style.words or words)
        made.append({**given, **{node.name: _made(node, style, batch, random) for node in unfed}})
        baseline = lab.run(replace(case, feeds=(made[-1],)), BASELINE, for_case(case))
        if baseline.calls and not baseline.calls[0].error:
            accepted.append(made[-1])
        if len(accepted) == wanted or baseline.death:
            break
    return _calling(case, accepted or made[:1])


def _vocabulary(case: Case) -> tuple[bytes, ...]:
    """A few words of each table, and one that is likely in none."""
    lists = (each for each in tensors(case) if each.dtype == "string" and len(each.shape) == 1)
    return (*(word for each in lists for word in each.array()[:_MOST_WORDS]), _NUMERALS[0])


def _calling(case: Case, feeds: list[dict[str, Tensor]]) -> Case:
    """Each set once; a lone one twice, as a leak shows only on a later call."""
    steps = [Step("call", index) for index in range(len(feeds))]
    return replace(case, feeds=tuple(feeds), schedule=tuple(steps if len(steps) > 1 else steps * 2))


def _made(node: Node, style: _Style, batch: int, random: np.random.Generator) -> Tensor:
    wanted = node.outputs[0]
    if wanted.dtype not in VALUE_DTYPES:
        raise BadInput(f"the input {node.name!r} is a {wanted.dtype}, which cannot be fed")
    # Of an unknown rank, the styles try a scalar, a vector, a matrix and an image.
    declared = (UNKNOWN,) * {1: 0, 8: 1, 64: 4}.get(style.length, 2) if wanted.shape is None else wanted.shape
    shape = tuple(
        size if size != UNKNOWN else style.length if axis else batch for axis, size in enumerate(declared)
    )
    if np.prod(shape, dtype=float) > _MOST_ELEMENTS:
        raise BadInput(f"the input {node.name!r} is too large to make up, at {wanted}: pass --feeds")
    if wanted.dtype == "string":
        return Tensor.of(
            np.asarray(np.array(style.words, object)[random.integers(len(style.words), size=shape)], object)
        )
    if wanted.dtype == "bool" or wanted.dtype in INTEGERS:
        numbers = random.integers(*((0, 2) if wanted.dtype == "bool" else style.integers), size=shape)
        return Tensor.of(np.asarray(numbers).astype(wanted.dtype))
    real, imaginary = random.integers(int(style.least * 8), 17, size=(2, *shape)) / 8
    value = real + 1j * imaginary if wanted.dtype in COMPLEX else real
    return Tensor.of(np.asarray(value).astype(numpy_dtype(wanted.dtype)))
