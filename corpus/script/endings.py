"""The last lines of a brief script: print both sides, and fail as Python's own tools would."""

import math
from dataclasses import dataclass
from typing import Literal

from grapfuzz.corpus.case import COMPLEX, INEXACT, Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.script.friendly.scope import Unfriendly
from grapfuzz.corpus.script.schedule import watched
from grapfuzz.corpus.script.script import Bug, Ending
from grapfuzz.corpus.script.text import block
from grapfuzz.corpus.script.verdicts import HANG_SECONDS, VALUE_KINDS, loose_tolerance, tight_tolerance

_MOST_IN_A_LINE = 32
_MISMATCH, _OP_ERROR, _DEATH = "^AssertionError", r"^tensorflow\.[\w.]+Error", "^Killed by signal"
# How a script says that two values are close or equal, and how a test does.
_NUMPY = "np.testing.assert_allclose", "np.testing.assert_array_equal"
_TEST_CASE = "self.assertAllClose", "self.assertAllEqual"


@dataclass(frozen=True)
class Sides:
    # An expression for each side's outcome, and what to call it.
    off: str
    on: str
    off_label: str
    on_label: str
    gives: Literal["tensors", "arrays", "elements"] = "tensors"


def is_by_value(bug: Bug) -> bool:
    return (bug.kind in VALUE_KINDS or bug.is_shifting) and not bug.should_raise


def watchdog(bug: Bug) -> list[str]:
    """For a bug that kills, so that its script ends with status 1 like any other."""
    if not _may_die(bug):
        return []
    report = 'f"Killed by signal {os.WTERMSIG(status)}" if os.WIFSIGNALED(status) else status >> 8'
    lines = block(
        "if os.fork():  # The child goes on, and this process tells how it ends.",
        ["_, status = os.wait()", f"raise SystemExit({report})"],
    )
    return [*lines, f"signal.alarm({HANG_SECONDS})"] if bug.kind is Kind.HANG else lines


def ending(case: Case, bug: Bug, sides: Sides, dtypes: list[str | None], *, tight: bool) -> Ending:
    def show(label: str, value: str) -> str:
        width = max(len(sides.off_label), len(sides.on_label)) + 1
        return f'print("{label + ":":<{width}}", {value}{", flush=True" if _may_die(bug) else ""})'

    def sign(*failures: str) -> str:
        return f"^{sides.off_label}:.*({'|'.join(failures)})"

    shown = _printable(case, sides, is_garbage=bug.is_shifting).format
    off, on = show(sides.off_label, shown(sides.off)), show(sides.on_label, shown(sides.on))
    if bug.fails_anyway:
        return Ending([f"print({sides.off})"], [sides.off], _DEATH if _may_die(bug) else _OP_ERROR)
    if bug.should_raise and not (
        _may_die(bug) or (sides.gives == "elements" and bug.kind is not Kind.LOST_ERROR)
    ):
        lines = [
            *block("try:", [sides.off]),
            *block("except tf.errors.OpError as error:", [show(sides.off_label, "type(error).__name__")]),
            *block("with np.testing.assert_raises(tf.errors.OpError):", [on]),
        ]
        checks = block("with self.assertRaises(tf.errors.OpError):", [sides.on])
        return Ending(lines, checks, sign(_MISMATCH))

    def comparison(close: str, equal: str) -> list[str]:
        if sides.gives == "elements":
            return ["np.testing.assert_equal(actual, expected)"]
        return _comparison(case, bug.kind, dtypes, close, equal, tight=tight)

    expected, actual = f"expected = {sides.off}", f"actual = {sides.on}"
    checks = [expected, actual, *comparison(*_TEST_CASE)] if dtypes and all(dtypes) else [sides.on]
    if bug.kind is Kind.HANG:
        checks.insert(0, f"signal.alarm({HANG_SECONDS})")
    if not is_by_value(bug) and sides.gives != "elements":
        return Ending([off, on], checks, sign(_DEATH if _may_die(bug) else _OP_ERROR))
    lines = [
        expected,
        show(sides.off_label, shown("expected")),
        actual,
        show(sides.on_label, shown("actual")),
        *comparison(*_NUMPY),
    ]
    if bug.is_shifting:
        return Ending(lines, checks, sign(r"^[\w.]*Error", _DEATH))
    return Ending(lines, checks, sign(_DEATH) if _may_die(bug) else sign(_MISMATCH, *_other_end(bug, sides)))


def _other_end(bug: Bug, sides: Sides) -> list[str]:
    """A pipeline that ends too soon or too late fails a call on one side, but no loop over it."""
    return [_OP_ERROR] if sides.gives == "elements" and not is_by_value(bug) else []


def _may_die(bug: Bug) -> bool:
    return bug.kind in (Kind.CRASH, Kind.HANG) or bug.is_shifting


def _printable(case: Case, sides: Sides, *, is_garbage: bool) -> str:
    """A template. Small tensors of several axes would take many lines, and go as lists."""
    types = case.graph.types()
    if sides.gives == "elements" or len(case.graph.results) != 1 or watched(case) or is_garbage:
        return "{}"
    result = types[case.graph.results[0]]
    shape = result.shape or ()
    if len(shape) < 2 or not 0 < abs(math.prod(shape)) <= _MOST_IN_A_LINE:
        return "{}"
    return "{}.tolist()" if sides.gives == "arrays" else "{}.numpy().tolist()"


def _comparison(
    case: Case, kind: Kind, dtypes: list[str | None], close: str, equal: str, *, tight: bool
) -> list[str]:
    inexact = set(INEXACT).intersection(dtypes)
    if inexact and "string" in dtypes:
        raise Unfriendly
    pair = ("actual", "expected") if len(dtypes) == 1 else ("ours", "theirs")
    both, one, other = ", ".join(pair), *pair
    # numpy lets a scalar pass for any shape.
    lines = [f"assert np.shape({one}) == np.shape({other})"] if (close, equal) == _NUMPY else []
    is_complex = not inexact.isdisjoint(COMPLEX)
    if kind is Kind.SPECIAL_VALUE and is_complex:
        lines.append(f"{both} = (np.ravel(each).astype(complex).view(float) for each in ({both}))")
    elif "bfloat16" in inexact:
        lines.append(
            f"{both} = (np.array(each, {'complex' if is_complex else 'float'}) for each in ({both}))"
        )
    if inexact:
        rtol, atol = max(map(tight_tolerance, inexact)) if tight else loose_tolerance(case, kind, inexact)
        lines.append(f"{close}({both}, rtol={rtol}, atol={atol})")
    else:
        lines.append(f"{equal}({both})")
    if inexact and kind is Kind.SPECIAL_VALUE:
        lines.append(f"{equal}(1 / {one} == -np.inf, 1 / {other} == -np.inf)  # -0.0 is not 0.0.")
    return lines if len(dtypes) == 1 else block(f"for {both} in zip(actual, expected):", lines)
