"""How a run fails, in a form that stays the same while its graph shrinks; and which failures a user wants.

An error must keep its code, its op, and its message apart from numbers, names, shapes and dtypes. A failed
CHECK must keep its signal and its text apart from numbers. Any other crash must keep its signal and its
kernel, or else its function. A hang must keep spinning, or keep waiting.
"""

import re
import signal
from dataclasses import dataclass, field, replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import BadInput, near_miss
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.checks.deaths import FATAL_LINE
from grapfuzz.oracles.checks.outcomes import (
    is_assertion,
    is_end_of_data,
    lacks_kernel,
    raiser,
    summary,
    without_preamble,
)
from grapfuzz.oracles.lab import Death, Error, Observation
from grapfuzz.oracles.lab.stacks import is_a_function
from grapfuzz.triage.symptom import IN_A_PIPELINE, wording

# The kinds that leave a call without values.
FATAL = (Kind.CRASH, Kind.HANG, Kind.ERROR, Kind.KERNEL_GAP, Kind.OOM)
# A failed CHECK, or an exception that nothing caught.
_LAST_WORDS = re.compile(rf"{FATAL_LINE.pattern}|^ +what\(\): +(.*)", re.MULTILINE)
# These hand on the errors of the ops in their functions.
_RELAYS = re.compile(r"PartitionedCall|While|If$|Case$|Iterator|Dataset")
_KERNEL = re.compile(r"(?<!Device)::Compute(Async)?$")


@dataclass(frozen=True)
class Failure:
    """Two are equal if they differ only in numbers and names. An empty field admits anything."""

    kind: Kind
    # The signal, or the code of the error.
    code: str
    # Of the error, or of the check that fails.
    wording: str
    # The op that raises. For a crash without a word, the native function.
    place: str = ""
    # The rest describes one run.
    said: str = field(default="", compare=False)
    log: str = field(default="", compare=False)
    stack: tuple[str, ...] = field(default=(), compare=False)
    raiser: str = field(default="", compare=False)

    @property
    def is_silent_crash(self) -> bool:
        """It may come of memory that is not the kernel's own, and so differ from run to run."""
        return self.kind is Kind.CRASH and not self.wording

    @property
    def is_shifting(self) -> bool:
        return self.is_silent_crash and not self.code

    def shifting(self) -> "Failure":
        """Any crash without a word."""
        return replace(self, code="", place="")

    def admits(self, other: "Failure") -> bool:
        is_alike = (self.kind, self.wording) == (other.kind, other.wording)
        return is_alike and self.code in ("", other.code) and self.place in ("", other.place)

    def is_in(self, output: str) -> bool:
        """Whether a script that has printed this has failed in the same way."""
        if self.kind in (Kind.CRASH, Kind.HANG):
            name = "SIGALRM" if self.kind is Kind.HANG else self.code
            ending = rf"(signal {signal.Signals[name].value}|{name})\b" if name.startswith("SIG") else ""
            return bool(re.search(f"Killed by {ending}", output)) and self.wording == wording(
                _last_words(output)
            )
        lines = (re.sub(r"^.*?Error: ", "", line) for line in output.splitlines())
        return any(self.wording in wording(without_preamble(line)) for line in lines)


@dataclass(frozen=True)
class Wanted:
    """By default, every failure."""

    kind: Kind | None = None
    message: str = ""

    @staticmethod
    def of(kind: str | None, message: str | None) -> "Wanted":
        word = (kind or "").strip().lower().replace("_", "-")
        if kind is not None and word not in list(Kind):
            raise BadInput(
                f"there is no kind {kind!r}: {near_miss(word, Kind) or 'choose one of ' + ', '.join(Kind)}"
            )
        return Wanted(Kind(word) if word else None, message or "")

    def admits(self, failure: Failure) -> bool:
        # To whoever reads its message, a missing kernel or a failed allocation is an error too.
        is_error = failure.kind in (Kind.KERNEL_GAP, Kind.OOM) and bool(failure.code)
        is_of_the_kind = self.kind in (None, failure.kind) or (self.kind is Kind.ERROR and is_error)
        return is_of_the_kind and self._is_in(failure.said, failure.log, *failure.stack)

    def admits_finding(self, finding: Finding) -> bool:
        is_of_the_kind = self.kind in (None, finding.kind, finding.where.kind)
        return is_of_the_kind and self._is_in(finding.actual, finding.log, finding.title, *finding.stack)

    def __bool__(self) -> bool:
        return bool(self.kind or self.message)

    def __str__(self) -> str:
        parts = (self.kind and f"of the kind {self.kind}", self.message and f"that says {self.message!r}")
        return " ".join(filter(None, ("failure", *parts)))

    def _is_in(self, *texts: str) -> bool:
        return any(self.message.casefold() in each.casefold() for each in texts)


def failures_in(seen: Observation, case: Case) -> list[Failure]:
    if seen.death:
        return [_of_a_death(seen.death)]
    if seen.rejected:
        code, _, message = seen.rejected.partition(": ")
        return [_of_an_error(Error(code.removesuffix("Error"), message), case)]
    errors = (call.error for call in seen.calls if call.error and not is_end_of_data(call.error))
    return [_of_an_error(each, case) for each in errors]


def _of_an_error(error: Error, case: Case) -> Failure:
    kind = (
        Kind.OOM
        if error.code == "ResourceExhausted"
        else Kind.KERNEL_GAP
        if lacks_kernel(error)
        else Kind.ERROR
    )
    said, name = summary(error), raiser(case, error)[0]
    op = next((node.op for node in case.walk() if node.name == name and not _RELAYS.search(node.op)), "")
    cause = IN_A_PIPELINE.sub("", said.removeprefix(f"{error.code}: "))
    # An assertion goes by its first text. What else it prints may go.
    cause = cause.partition("]")[0] if is_assertion(error) else cause
    return Failure(kind, error.code, wording(cause), op, said, error.message, raiser=name)


def _of_a_death(death: Death) -> Failure:
    if death.cause == "hang":
        how = (
            "all its threads wait"
            if death.is_asleep
            else f"it still spins after {death.cpu_seconds:.1f} CPU seconds"
        )
        code = "waits" if death.is_asleep else "spins"
        return Failure(Kind.HANG, code, "", said=f"the call does not return: {how}", stack=death.stack)
    if death.cause == "memory":
        said = "it takes more memory than this machine can spare"
        return Failure(Kind.OOM, "", "", said=said, stack=death.stack)
    words, functions = _last_words(death.log), list(filter(is_a_function, death.stack))
    # Which of a kernel's helpers trips depends on the sizes.
    place = "" if words else next(iter([*filter(_KERNEL.search, functions), *functions]), "")
    said = f"the process dies of {death.signal}" + (words and f": {words}")
    return Failure(Kind.CRASH, death.signal, wording(words), place, said, death.log, death.stack)


def _last_words(log: str) -> str:
    return "".join(next(reversed(_LAST_WORDS.findall(log)), ""))
