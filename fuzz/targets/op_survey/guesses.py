"""A guess at a whole call, and how to change one that TensorFlow has refused."""

import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from grapfuzz.corpus.calls import QUANTIZED, Call, Given, Made
from grapfuzz.corpus.case import VALUE_DTYPES, Shape
from grapfuzz.corpus.target import Argument, Target
from grapfuzz.targets.op_survey import operands
from grapfuzz.targets.op_survey.operands import Theme

_DTYPES = (*VALUE_DTYPES, *QUANTIZED)
_COMMON = ("float32", "int32", "int64", "quint8", "qint32")
_SIZES = (1, 2, 2, 3, 3, 4)
_MOST_NAMED, _MOST_ELEMENTS = 32, 256
_SPARSE = re.compile(r"indices.*(shape|values|start|indices)")
# For an attribute that has no default, and no list of the values that it allows.
_BY_TYPE: dict[str, Sequence[Any]] = {
    "float": (0.25, 1.0, 2.0),
    "string": ("a", "", "UTF-8", "VALID", "SAME", "NEAREST", "BILINEAR", "union", "a-b", "intersection", "D"),
    "list(int)": ((1, 1, 1, 1), (1, 2, 2, 1), (1, 1, 1, 1, 1), (1, 2, 1, 2, 1), (1, 2), (2,)),
    "list(float)": ((1.0, 1.5, 1.5, 1.0), (0.5, 1.0)),
    "list(string)": ((), ("a",), ("ROW_SPLITS",)),
    # A shape in an attribute is a promise, which the kernel need not check.
    "shape": (None,),
    "list(shape)": ((), (None,), (None, None)),
}
_BY_NAME: dict[str, Sequence[Any]] = {
    "tensor_name": ("a:0",),
    "message_type": ("tensorflow.VersionDef",),
    "field_names": (("producer",), ("producer", "min_consumer")),
}


@dataclass(frozen=True)
class Guess:
    theme: Theme
    attrs: dict[str, Any]
    # For each argument: a shape, and a seed for the values.
    shapes: tuple[Shape, ...]
    seeds: tuple[int, ...]


class Guesser:
    """For one op. The strings and variants that the known calls in `sources` give may serve as operands."""

    def __init__(self, target: Target, op: str, sources: Sequence[Call], rng: random.Random) -> None:
        self._name, self._op, self._rng = op, target.ops[op], rng
        self._kernels = [each for each in target.kernels[op] if each.device in ("CPU", "DEFAULT")]
        self._lengths = {each.number_attr for each in (*self._op.inputs, *self._op.outputs)}
        names = " ".join(each.name for each in self._op.inputs)
        # A segment's or a list's indices are plain row numbers.
        self._is_sparse = bool(_SPARSE.search(names)) and "Segment" not in op and "List" not in op
        self._has_places = self._is_sparse or "splits" in names or "row" in names
        self._sources = [
            Made(call, port)
            for call in sources
            if call.op != op and _words(call.op) & _words(op)
            for port, each in enumerate(call.outputs)
            if each.dtype in ("string", "variant")
        ]

    def fresh(self) -> Guess:
        rng, theme = self._rng, Theme.drawn(self._rng)
        attrs = {name: self._attr(name, _SIZES) for name in self._op.attrs if self._is_drawn(name)}
        common = operands.draw_shape(rng, theme, _SIZES)

        def shape(argument: Argument) -> Shape:
            usual = operands.usual_shape(argument.name, theme, has_places=self._has_places)
            if usual is not None:
                return usual
            return common if rng.random() < 0.4 else operands.draw_shape(rng, theme, _SIZES)

        seeds = tuple(rng.getrandbits(24) for _ in self._op.inputs)
        return Guess(theme, attrs | self._types(), tuple(map(shape, self._op.inputs)), seeds)

    def changed(self, guess: Guess, complaint: str) -> Guess:
        """Mostly in what the complaint names, and to a size that it mentions."""
        rng, inputs = self._rng, self._op.inputs
        sizes = [
            *_SIZES,
            *(each for each in map(int, re.findall(r"\b\d+\b", complaint) * 3) if each <= _MOST_NAMED),
        ]
        parts = [*(each.name for each in inputs), *filter(self._is_drawn, self._op.attrs)]
        named = [each for each in parts if re.search(rf"\b{each}\b", complaint)]
        if not parts or rng.random() < (0.1 if complaint else 0.4):
            return replace(guess, attrs=guess.attrs | self._types())
        part = rng.choice(named if named and rng.random() < 0.7 else parts)
        index = next((index for index, each in enumerate(inputs) if each.name == part), None)
        if index is None:
            return replace(guess, attrs=guess.attrs | {part: self._attr(part, sizes)})
        shapes, seeds, way = list(guess.shapes), list(guess.seeds), rng.random()
        if way < 0.2:
            seeds[index] = rng.getrandbits(24)
        elif way < 0.35:
            shapes[index] = (rng.choice(sizes),) * rng.choice((1, 1, 2, 2, 3, 4))
        elif way < 0.65 and shapes[index]:
            at = rng.randrange(len(shapes[index]))
            shapes[index] = (*shapes[index][:at], rng.choice(sizes), *shapes[index][at + 1 :])
        else:
            shapes[index] = rng.choice(shapes) if way < 0.8 else operands.draw_shape(rng, guess.theme, sizes)
        return replace(guess, shapes=tuple(shapes), seeds=tuple(seeds))

    def call(self, guess: Guess) -> Call | None:
        """None if it needs an operand that nothing gives."""
        drawn: list[Given | Made] = []
        for argument, shape, seed in zip(self._op.inputs, guess.shapes, guess.seeds, strict=True):
            rng, attrs = random.Random(seed), guess.attrs
            alike = [argument.dtype or attrs.get(argument.type_attr)] * attrs.get(argument.number_attr, 1)
            for dtype in attrs.get(argument.type_list_attr, alike):
                made = [each for each in self._sources if each.call.outputs[each.port].dtype == dtype]
                if made and (dtype == "variant" or rng.random() < 0.5):
                    drawn.append(rng.choice(made))
                elif dtype not in _DTYPES or math.prod(shape) > _MOST_ELEMENTS:
                    return None
                else:
                    given = operands.conventional(
                        argument.name, dtype, guess.theme, is_sparse=self._is_sparse
                    )
                    drawn.append(given or operands.guessed(rng, argument.name, dtype, shape, guess.theme))
        return Call(self._name, tuple(drawn), guess.attrs)

    def _is_drawn(self, name: str) -> bool:
        attr = self._op.attrs[name]
        is_choice = attr.type in ("bool", "int") or bool(attr.allowed) or attr.type == "list(type)"
        return attr.type != "type" and (attr.required or is_choice or name in _BY_NAME)

    def _attr(self, name: str, sizes: Sequence[int]) -> Any:
        attr, rng = self._op.attrs[name], self._rng
        if attr.type == "list(type)":
            options = [each for each in attr.allowed or _COMMON[:3] if each in _DTYPES]
            return tuple(rng.choices(options, k=rng.choice((0, 1, 1, 2))))
        if attr.type == "bool" or attr.allowed:
            return rng.choice(attr.allowed or (False, True))
        if attr.type != "int":
            return rng.choice(_BY_NAME.get(name) or _BY_TYPE.get(attr.type, (None,)))
        if name in self._lengths:
            return rng.choice((0, 1, 1, 2))
        if name.endswith(("min_val", "max_val")):
            return rng.choice((-128, -(2**31))) if "min" in name else rng.choice((127, 2**31 - 1))
        if name.startswith("seed") or attr.required or rng.random() < 0.2:
            return rng.choice(sizes) or 1
        return attr.default

    def _types(self) -> dict[str, str]:
        constraints = self._rng.choice(self._kernels).constraints

        def drawn(name: str, allowed: Sequence[str]) -> str:
            options = [each for each in constraints.get(name) or allowed or _DTYPES if each in _DTYPES]
            common = [each for each in options if each in _COMMON]
            return self._rng.choice(common if common and self._rng.random() < 0.5 else options or ["variant"])

        return {
            name: drawn(name, each.allowed) for name, each in self._op.attrs.items() if each.type == "type"
        }


def _words(op: str) -> set[str]:
    """Those that may tell of a format, such as Png or List."""
    words = set(re.findall(r"[A-Z]+[a-z0-9]*", op)) - {"Encode", "Decode", "To", "From", "V2"}
    return words - {"Tensor"} if words & {"List", "Map", "Ragged", "Sparse"} else words
