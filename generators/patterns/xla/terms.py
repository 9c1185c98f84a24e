"""Match conditions written as terms, as XLA's source writes them: `Add(Mul(x, c), Mul(y, c))`.

A call is an instruction; the operands that it leaves out are drawn. Equal subterms are one value.

    x y z      any values                 t m image   one of rank 1 or more, 2 or more, and 4
    u v        positive values            s           a scalar
    p q        booleans                   iota        0, 1, 2... along an axis
    c d        any constants              k n         a constant power of two, and any whole number but 0
    0 1 true   that value throughout      lowest highest    the ends of the dtype

`Convert` casts to one other dtype, and `ConvertBack` to that of the values.
"""

import ast
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from grapfuzz.corpus.case import INTEGERS, Shape, Type
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.pattern import XLA_MODES, Pattern
from grapfuzz.generators.patterns import parts
from grapfuzz.generators.patterns.xla.instructions import BUILT, CLASSES, COMMUTATIVE, instruction

_RANKS = {"image": range(4, 5), "m": range(2, 5), "t": range(1, 5)}
_NUMBERS = {"k": (2, 4, 8, 1, 64, -2, -4), "n": (3, 2, 5, 7, -2, -3, 100)}
_CASTS = ("Convert", "ConvertBack")
_TRIES = 8


@dataclass(frozen=True)
class Terms:
    """Builds one of the terms."""

    written: Sequence[str]

    def __call__(self, b: Builder) -> Value:
        term = _parsed(b.choices.pick(self.written))
        # Not every dtype and shape fits every term.
        for _ in range(_TRIES):
            if made := b.attempt(lambda: _Match(b, term).value(term)):
                return made
        raise Unfit("no dtype and shape fit the term")


def terms(
    name: str, pass_name: str, text: str, *, rewrite: str = "", weight: int = 0, trait: str = ""
) -> Pattern:
    """A term of the text ends at a semicolon or a line's end. By default, more terms weigh more."""
    written = [each.strip() for each in re.split("[;\n]", text.strip())]
    aim = rewrite or XLA.passes[pass_name].only_rewrite
    return Pattern(
        name,
        pass_name,
        Terms(written),
        aim,
        xla=XLA_MODES,
        trait=trait,
        weight=weight or -(-len(written) // 2),
    )


@functools.cache
def _parsed(term: str) -> ast.expr:
    return ast.parse(term, mode="eval").body


class _Match:
    """What is drawn once for a whole term."""

    def __init__(self, b: Builder, term: ast.expr) -> None:
        self.b = b
        self.values: dict[str, Value] = {}
        calls = [each for each in ast.walk(term) if isinstance(each, ast.Call)]
        names = dict.fromkeys(ast.unparse(each.func) for each in calls)
        self.ops = {name: b.choices.pick(CLASSES.get(name, (name,))) for name in names}
        innermost = [self.ops[ast.unparse(each.func)] for each in calls if not any(map(_is_call, each.args))]
        typed = [op for op in innermost if op in b.target.ops and "T" in b.target.ops[op].attrs]
        self.dtype, self.other_dtype = b.dtype_for(*typed), b.choices.pick(b.dtypes_for("Identity"))
        leaves = {each.id for each in ast.walk(term) if isinstance(each, ast.Name)}
        self.shape = _shape(b, next((ranks for leaf, ranks in _RANKS.items() if leaf in leaves), None))

    def value(self, term: ast.expr, sibling: Value | None = None) -> Value:
        key = ast.unparse(term)
        if key not in self.values or self.b.choices.chance(weights.NEAR_MISS):
            self.values[key] = self._call(term) if isinstance(term, ast.Call) else self._leaf(key, sibling)
        return self.values[key]

    def _call(self, call: ast.Call) -> Value:
        name = ast.unparse(call.func)
        # A leaf takes its type from the instruction beside it.
        inner = {at: self.value(each) for at, each in enumerate(call.args) if _is_call(each)}
        sibling = next((each for each in reversed(inner.values()) if each.dtype != "bool"), None)
        operands = [inner.get(at) or self.value(each, sibling) for at, each in enumerate(call.args)]
        if name in _CASTS:
            return self.b.op("Cast", operands[0], self.other_dtype if name == "Convert" else self.dtype)
        if name in COMMUTATIVE and self.b.choices.chance(0.3):
            operands.reverse()
        return instruction(self.b, name if name in BUILT else self.ops[name], *operands)

    def _leaf(self, name: str, sibling: Value | None) -> Value:
        b = self.b
        dtype, shape = (sibling.dtype, sibling.shape) if sibling else (self.dtype, self.shape)
        domain = spans.POSITIVE if name in ("u", "v") else spans.ANY if dtype in INTEGERS else spans.MODEST
        if name in ("x", "u", *_RANKS):
            return b.varying(dtype, shape, domain=domain)
        if name == "iota":
            return _iota(b, dtype, shape)
        part = () if name == "s" else b.choices.pick((shape, parts.part_of(b, shape)))
        if name in ("y", "z", "v", "s"):
            return b.varying(dtype, part, domain=domain)
        if name in ("p", "q"):
            return b.varying("bool", part)
        part = b.choices.pick(((), part))
        if name in ("c", "d"):
            return b.constant(dtype, part)
        if name in ("true", "false"):
            return b.const(name == "true", "bool", part)
        return b.const(_number(b, name, dtype), dtype, part)


def _is_call(term: ast.expr) -> bool:
    return isinstance(term, ast.Call)


def _number(b: Builder, name: str, dtype: str) -> float:
    if name in _NUMBERS:
        return b.choices.pick(_NUMBERS[name])
    if name in ("lowest", "highest"):
        return spans.LIMITS.get(dtype, spans.ANY)[name == "highest"]
    number = float(name) + (b.choices.pick((1, -1)) if b.choices.chance(weights.NEAR_MISS) else 0)
    if dtype in INTEGERS and not number.is_integer():
        raise Unfit("it is no whole number")
    return number


def _shape(b: Builder, ranks: range | None) -> Shape:
    if ranks is None or b.choices.chance(0.3):
        return b.shape(ranks)
    return tuple(b.choices.pick((2, 3, 4, 1, 6, 5)) for _ in range(b.choices.pick(ranks)))


def _iota(b: Builder, dtype: str, shape: Shape) -> Value:
    """The simplifier takes a constant that counts up from 0, in any stride, for one too."""
    length, stride = shape[-1] if shape else b.choices.between(1, 9), parts.mostly(b, 1, 2, 3)
    if b.choices.chance(0.5):
        return b.const(range(0, stride * length, stride), dtype)
    bounds = [b.const(each, dtype) for each in (0, length, 1)]
    return b.emit("Range", bounds, Type(dtype, (length,)), span=spans.Span(0, length))
