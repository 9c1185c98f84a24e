"""Find valid calls of one op. TensorFlow's complaints lead the way: a new one means a check passed."""

import random
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from msgspec.structs import replace

from grapfuzz.corpus.calls import Call, Given
from grapfuzz.corpus.case import INEXACT, Node, Tensor, Type
from grapfuzz.corpus.target import Op, Target, split
from grapfuzz.generators.building.spans import LIMITS
from grapfuzz.generators.building.tensors import spell
from grapfuzz.targets.op_survey.guesses import Guess, Guesser
from grapfuzz.targets.op_survey.operands import is_bound

# For each call the types of its outputs, or a complaint. None if one of them has killed the process.
Attempt = Callable[[Sequence[Call]], Sequence[tuple[Type, ...] | str] | None]

_BATCH, _MOST_BATCHES, _BATCHES_AFTER_A_FIND = 16, 150, 6
_MOST_DEATHS, _MOST_KEPT = 20, 10
_FRESH = 0.25
_WRITES = "it writes to an operand"
# From the widest. An operand is free in one if the call stays valid at both ends, and on mixtures.
_DOMAINS = ((-4.0, 4.0), (0.25, 4.0), (0.25, 0.75))
_MIXTURES = 3


def search(target: Target, op: str, sources: Sequence[Call], attempt: Attempt) -> list[Call]:
    rng = random.Random(op)
    found = _valid_calls(Guesser(target, op, sources, rng), attempt, rng)
    return [_freed(call, target.ops[op], attempt, rng) for call in _most_unlike(found)]


def _valid_calls(guesser: Guesser, attempt: Attempt, rng: random.Random) -> list[Call]:
    found: list[Call] = []
    # The latest guess to draw each kind of complaint, with its words. A valid guess has drawn "".
    latest: dict[str, tuple[Guess, str]] = {}
    heard, deaths, left = Counter[str](), 0, _MOST_BATCHES
    while left and deaths < _MOST_DEATHS:
        left -= 1
        odds = [1.0 if kind == "" else heard[kind] ** -1 for kind in latest]
        guesses = [
            guesser.changed(*rng.choices(list(latest.values()), odds)[0])
            if latest and rng.random() > _FRESH
            else guesser.fresh()
            for _ in range(max(_BATCH >> deaths, 1))  # A death takes the whole batch with it.
        ]
        batch = [(guess, call) for guess in guesses if (call := guesser.call(guess))]
        outcomes = attempt([call for _, call in batch])
        if outcomes is None:
            deaths += 1
            continue
        if _WRITES in outcomes:  # Then it does in any call, if only what was there before.
            return []
        for (guess, call), outcome in zip(batch, outcomes, strict=True):
            complaint = "" if not isinstance(outcome, str) else _gist(outcome)
            if not isinstance(outcome, str):
                if all(0 in (each.shape or ()) for each in outcome):
                    continue
                left = min(left, _BATCHES_AFTER_A_FIND)
                found.append(replace(call, outputs=outcome))
            kind = re.sub(r"\[.*?\]|[-\d.,]+", "", complaint)[:60]
            latest[kind], heard[kind] = (guess, complaint), heard[kind] + 1
    return found


def _gist(complaint: str) -> str:
    return re.sub(r"\{\{.*?\}\}|\[Op:.*", "", complaint).strip() or "refused"


def _most_unlike(calls: list[Call]) -> Iterator[Call]:
    def traits(call: Call) -> set[Hashable]:
        types = call.operand_types()
        ranks = {(index, len(each.shape or ())) for index, each in enumerate(types)}
        return {*call.attrs.items(), *ranks, *call.ops(), *(each.shape for each in types[:1])}

    left, seen = [(call, traits(call)) for call in calls], set[Hashable]()
    for _ in range(_MOST_KEPT):
        best = max(left, key=lambda each: len(each[1] - seen), default=None)
        if best is None or best[1] <= seen:
            return
        seen |= best[1]
        yield best[0]


def _freed(call: Call, op: Op, attempt: Attempt, rng: random.Random) -> Call:
    """With a domain on each operand whose values decide neither validity nor a shape."""
    for index, given in _data_operands(call, op):
        for domain in _DOMAINS if given.value.dtype in INEXACT else _DOMAINS[:1]:
            operands = (*call.operands[:index], replace(given, domain=domain), *call.operands[index + 1 :])
            wider = replace(call, operands=operands)
            outcomes = attempt([_redrawn(wider, index, turn, rng) for turn in range(3 + _MIXTURES)])
            if outcomes is None:
                return call
            if all(each == call.outputs for each in outcomes):
                call = wider
                break
    return call


def _data_operands(call: Call, op: Op) -> Iterator[tuple[int, Given]]:
    """Not indices or bounds, which a kernel may trust. An integer is data where a float could stand."""
    groups = split(op.inputs, len(call.operands), Node("", call.op, attrs=call.attrs))
    for argument, group in zip(op.inputs, groups, strict=True):
        attr = op.attrs.get(argument.type_attr)
        may_be_real = attr is not None and (not attr.allowed or "float32" in attr.allowed)
        for index in () if is_bound(argument.name) or argument.name.endswith(("boxes", "range")) else group:
            given = call.operands[index]
            if not isinstance(given, Given) or given.value.dtype == "string":
                continue
            if given.quantized or may_be_real or given.value.dtype in INEXACT:
                yield index, given


def _redrawn(call: Call, index: int, turn: int, rng: random.Random) -> Call:
    """In the first turns the operand at `index` is all one number: an end of its domain, or the least."""

    def drawn(at: int, given: Given) -> Given:
        assert given.domain
        dtype, (low, high) = given.value.dtype, given.domain
        limits = LIMITS.get(dtype)
        numbers = [each / 4 for each in range(int(4 * low), int(4 * high) + 1)]
        numbers = [each for each in numbers if not limits or limits.low <= each <= limits.high]
        if at == index and turn < 3:
            numbers = [(numbers[0], numbers[-1], min(numbers, key=abs))[turn]]
        values = spell(rng.choices(numbers, k=given.value.size), dtype)
        return replace(given, value=Tensor(dtype, given.value.shape, values))

    return replace(
        call,
        operands=tuple(
            drawn(at, each) if isinstance(each, Given) and each.domain else each
            for at, each in enumerate(call.operands)
        ),
    )
