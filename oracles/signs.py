"""What shows at first sight that a call goes wrong, before any oracle has asked whether rounding did it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from grapfuzz.corpus.optimizers.xla import NOT_CONSTANT
from grapfuzz.oracles.checks.costs import takes_longer
from grapfuzz.oracles.checks.graphs import failed_passes, missing_kernels
from grapfuzz.oracles.checks.memory import growth, holds_more, peaks, peaks_higher
from grapfuzz.oracles.checks.outcomes import is_end_of_data, raiser
from grapfuzz.oracles.checks.refusals import refusal
from grapfuzz.oracles.checks.values import gaps, has_another_type
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import dies_rightly
from grapfuzz.oracles.rounding.arrays import Comparison, finite
from grapfuzz.oracles.runs import Runs

# The file, and the first word of the condition. Line numbers change between releases.
_FAILED_CHECK = re.compile(r"(\w+)\.(?:cc|h):\d+(?:\) |\] Check failed: )\W*(\w+)")
# Any bad module fails these, and any garbage for a size.
_CHECK_ANYTHING = ("hlo_verifier", "shape", "tensor_shape")
# By their complaints, the steps that work out operands for all of XLA's kernels while those are compiled.
SHARED_STEPS = {
    "constant operand": NOT_CONSTANT,
    "value inference": "can't handle opcode",
    "evaluator": "HloEvaluator|Unsupported type for",
    "constant shape": "InitDims",
    "called computation": r"value_inference\.cc",
}
# These complaints name no file.
_BY_WORDS = SHARED_STEPS | {"unflattening": "flatten-unflatten pair"}
_SHAPE, _VALUE, _SPECIAL = "gives another shape", "gives another value", "gives a special value"


@dataclass(frozen=True)
class Sign:
    """Two signs are equal if they say the same, wherever they show. The oracles have the last word."""

    what: str
    # The optimized side gives no values, so other bugs may hide behind this one.
    is_fatal: bool = False
    # The top-level node that differs or raises. The cause lies in what that node waits for.
    node: str = field(default="", compare=False)
    # The node, at any depth, that raises; and the check of TensorFlow's own that fails.
    raiser: str = field(default="", compare=False)
    check: str = field(default="", compare=False)
    # A number has become NaN or infinite.
    loses_numbers: bool = field(default=False, compare=False)

    @property
    def may_be_serious(self) -> bool:
        return self.is_fatal or self.loses_numbers or self.what in (_SHAPE, _VALUE)

    def __str__(self) -> str:
        return f"{self.what} at {self.check}" if self.check else self.what


HANG = Sign("ends in a hang", is_fatal=True)


def signs(runs: Runs, *, of_memory: bool = True) -> Iterator[Sign]:
    """That a call goes wrong as a whole: by an error, a death, a missing kernel, or its memory."""
    if not runs.baseline.calls:
        return
    if death := runs.optimized.death:
        yield Sign(f"ends in a {death.cause}", is_fatal=True, check=failed_check(death.log))
        return
    if runs.optimized.rejected:
        yield Sign("is rejected", is_fatal=True)
        return
    for pair in (each for each in runs.pairs if each.settled):
        expected, actual = pair.baseline.error, pair.optimized.error
        if actual and not (expected and (is_end_of_data(actual) or not is_end_of_data(expected))):
            name, owner = raiser(runs.case, actual)
            yield Sign(f"raises {actual.code}", True, owner, name, failed_check(actual.message))
        elif (
            expected
            and not actual
            and (is_end_of_data(expected) or not runs.optimizer.liberties.ignores_errors)
        ):
            yield Sign(f"loses {expected.code}")
    for oracle in (missing_kernels, failed_passes, *((peaks, growth) if of_memory else ())):
        yield from (Sign(each.kind if isinstance(each, Divergence) else each.reason) for each in oracle(runs))


def first_look(runs: Runs) -> list[Sign]:
    """All signs that cost no further run, those of values and memory too."""
    if not runs.baseline.calls or refusal(runs) or dies_rightly(runs):
        return []
    found = list(signs(runs, of_memory=False))
    for gap in gaps(runs):
        what, node = _in_words(gap.comparison), gap.slot.node
        is_specified = what and node not in runs.unpredictable and node not in runs.unspecified
        if is_specified or has_another_type(runs, gap):
            is_lost = gap.comparison.loses_finite_values
            found.append(Sign(what, node="" if node in runs.case.variables else node, loses_numbers=is_lost))
    found += [Sign("peaks higher")] * peaks_higher(runs) + [Sign("holds more")] * holds_more(runs)
    found += [Sign("costs more")] * takes_longer(runs)
    return list({(str(each), each.node): each for each in found}.values())


def failed_check(log: str) -> str:
    """Such as "dynamic_padder op_support". Empty if none has failed that tells one bug from another."""
    if worded := next((name for name, words in _BY_WORDS.items() if re.search(words, log)), ""):
        return worded
    check = _FAILED_CHECK.search(log)
    return f"{check[1]} {check[2]}" if check and check[1] not in _CHECK_ANYTHING else ""


def _in_words(comparison: Comparison) -> str:
    """Empty for a difference that is most likely rounding."""
    if not comparison.is_alike:
        return _SHAPE
    if not comparison.differs_clearly:
        return _SPECIAL if comparison.zeros_differ_in_sign and not comparison.differs else ""
    are_numbers = comparison.apart & finite(comparison.expected) & finite(comparison.actual)
    return _VALUE if are_numbers.any() else _SPECIAL
