"""Ask a build of TensorFlow how its ops are called."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from grapfuzz.corpus.calls import SHIPPED, Call, Calls, shipped
from grapfuzz.corpus.case import Type
from grapfuzz.corpus.target import Target
from grapfuzz.generators.ops import OPS
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.lab.cache import cached
from grapfuzz.targets.op_survey.eligible import eligible
from grapfuzz.targets.op_survey.search import search
from grapfuzz.targets.op_survey.vetting import in_contract, vetted

# An op may need what another makes of what a third makes, as a list that is built, changed and read.
_ROUNDS = 3


def surveyed(lab: Lab) -> Target:
    """The target with its calls. Another release than the shipped survey's is asked once, and then cached."""
    target = lab.target
    if target.version == shipped().version:
        return target
    build = Path(target.package, "__init__.py")
    key = repr((target.version, str(build), build.stat().st_mtime_ns)).encode() + SHIPPED.read_bytes()
    name = hashlib.blake2b(key, digest_size=12).hexdigest()
    return replace(target, calls=cached("calls", name, Calls, lambda: carried_over(lab, shipped().calls)))


def carried_over(lab: Lab, known: Calls) -> Calls:
    """Those of another release's calls that hold up here, and calls for the ops that it did not have."""
    ops = unwritten(lab.target)
    calls = {op: vetted(lab, known[op]) for op in ops if op in known}
    new = [op for op in ops if op not in known and "function" in lab.target.runtimes]
    return calls | dict(survey(lab, new, calls))


def unwritten(target: Target) -> list[str]:
    return [op for op in eligible(target) if op not in OPS]


def survey(lab: Lab, ops: Iterable[str], known: Calls) -> Iterator[tuple[str, tuple[Call, ...]]]:
    """Each op with its calls. One that needs what others make comes again, with better ones."""

    def attempt(calls: Sequence[Call]) -> list[tuple[Type, ...] | str] | None:
        return msgspec.convert(lab.attempt(calls), list[tuple[Type, ...] | str] | None)

    sources, pending = dict(known), list(ops)
    for _ in range(_ROUNDS):
        for op in pending:
            found = search(lab.target, op, [call for each in sources.values() for call in each], attempt)
            # What gives only a variant cannot be compared. It is vetted with the call that reads it.
            sources[op] = tuple(found)
            readable = [call for call in found if any(each.dtype != "variant" for each in call.outputs)]
            yield op, in_contract(lab, vetted(lab, readable))
        pending = [op for op in pending if _needs_more(lab.target, op, sources)]


def _needs_more(target: Target, op: str, sources: Calls) -> bool:
    dtypes = {each.dtype for each in target.ops[op].inputs}
    return "variant" in dtypes or ("string" in dtypes and not sources[op])
