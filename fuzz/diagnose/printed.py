"""Compare what a script prints, short of what rounding, chance or the clock explains."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from grapfuzz.corpus.kinds import Kind

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3}(?!\d))?|[-+]?\b(?:inf|nan)\b", re.I)
_TOKEN = re.compile(rf"{_NUMBER.pattern}|[^\W\d]+", re.I)
_TERMINAL_CODES = re.compile(r"\x1b\[[\d;]*[A-Za-z]|^.*[\r\x08](?=.)")
# The optimizer is there to change these, and does so in every run.
_COSTS = re.compile(
    r"\d[\d.]*\s*([mµun]?s|secs?|seconds?|min|[kMG]i?B|bytes|\w+/s(ec)?)\b(/\w+)?|\d+:\d\d(:\d\d)?"
    r"|\b(time|took|elapsed|duration|latency|throughput|memory|peak)\b\D*[\d.]+",
    re.I,
)
# Two ulps of float16, and what is left of a float32 sum that cancels.
_RELATIVE = 2e-3
_ABSOLUTE = 1e-5
_MOST_SHOWN = 200


@dataclass(frozen=True)
class Difference:
    kind: Kind
    expected: str
    actual: str


@dataclass(frozen=True)
class _Token:
    text: str
    line: str
    row: int


class Reference:
    """What the script printed in several runs without the optimizer."""

    def __init__(self, texts: Sequence[str]) -> None:
        runs = [_tokens(text) for text in texts]
        self._tokens = runs[0]
        columns = list(zip(*runs, strict=False))
        self._unsteady = {
            token.line for token, *others in columns if any(each.text != token.text for each in others)
        }
        has_one_layout = all(len(run) == len(self._tokens) for run in runs)
        steady = {token.row for token in self._tokens if token.line not in self._unsteady}
        self.steady_lines = len(steady) if has_one_layout else 0
        self.is_steady = has_one_layout and not self._unsteady

    def difference(self, text: str) -> Difference | None:
        """The first in a line that is the same in all of the reference's runs."""
        if not self.steady_lines:
            return None
        tokens, drifting = _tokens(text), set[str]()
        rounded: list[str] = []
        for ours, theirs in zip(self._tokens, tokens, strict=False):
            if rounded and rounded[-1] != ours.line:
                drifting.add(_wording(rounded.pop()))
            if ours.text == theirs.text or ours.line in self._unsteady:
                continue
            if _is_rounding(ours.text, theirs.text):
                rounded = [ours.line] if float(ours.text) != float(theirs.text) else rounded
                continue
            kind = _kind(ours.text)
            # Training amplifies rounding: a loss that is off in its last digit may be anywhere later on.
            if _is_special(ours.text) or _is_special(theirs.text) or _wording(ours.line) not in drifting:
                return Difference(kind, _shown(ours), _shown(theirs))
        if len(tokens) == len(self._tokens) or drifting or not self.is_steady:
            return None
        last = min(len(tokens), len(self._tokens))
        expected, actual = (
            _shown(run[last]) if run[last:] else "it prints no further word or number"
            for run in (self._tokens, tokens)
        )
        return Difference(Kind.WRONG_VALUE, expected, actual)


def _tokens(text: str) -> list[_Token]:
    """Words and numbers alone, as numpy pads and wraps an array by the digits of its elements."""
    lines = (_TERMINAL_CODES.sub("", line).strip() for line in text.split("\n"))
    return [
        _Token(match[0], line, row)
        for row, line in enumerate(lines)
        for match in _TOKEN.finditer(_COSTS.sub("", line))
    ]


def _wording(line: str) -> str:
    return " ".join(each.text for each in _tokens(line) if not _NUMBER.fullmatch(each.text))


def _shown(token: _Token) -> str:
    return f"it prints {token.line[:_MOST_SHOWN]}"


def _kind(expected: str) -> Kind:
    """To get NaN or infinity for a number is serious."""
    return Kind.SPECIAL_VALUE if _is_special(expected) else Kind.WRONG_VALUE


def _is_special(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and not math.isfinite(float(text))


def _is_rounding(expected: str, actual: str) -> bool:
    texts = (expected, actual)
    if not all(_NUMBER.fullmatch(each) and math.isfinite(float(each)) for each in texts):
        return False
    if all(each.lstrip("+-").isdigit() for each in texts):
        return float(expected) == float(actual) and expected.lstrip("+-") == actual.lstrip("+-")
    last_place = min(int(Decimal(each).as_tuple().exponent) for each in texts)
    # Printing rounds too, but "2." and "2.5" are more likely exact than cut short.
    unit = 1.01 * 10.0**last_place if last_place < -1 else 0.0
    return math.isclose(float(expected), float(actual), rel_tol=_RELATIVE, abs_tol=max(unit, _ABSOLUTE))
