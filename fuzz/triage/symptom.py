"""What an experiment looks for: the divergences that count as the same thing going wrong."""

import re
from dataclasses import dataclass, replace

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import DTYPES
from grapfuzz.corpus.kinds import COSTS, Kind
from grapfuzz.corpus.op_traits import BRANCHES
from grapfuzz.findings.cause import IMPLIED
from grapfuzz.oracles.checks.outcomes import same_values, summary
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Call, Observation
from grapfuzz.oracles.runs import Runs

_DTYPE_NAMES = "|".join((*DTYPES, "half", "float", "double", r"DT_\w+"))
_PARTICULARS = (
    (re.compile(r"\{\{[^}]*\}\}|\[\[.*|\S*(?<![A-Za-z0-9])n\d+\S*|\S*/\S+|0x[0-9a-f]+"), ""),
    (re.compile(r"(is not in the list|NodeDef|Registered|\. ).*"), ""),
    (re.compile(rf"\b({_DTYPE_NAMES})\b"), "T"),
    (
        re.compile(r"(?<=,)(Relu6?|Elu|LeakyRelu|Tanh|Sigmoid|Mish|_FusedHardSwish|_MklSwish)(?=\])"),
        "Activation",
    ),
    (re.compile(r"\[[-\d, ?]*\]"), ""),
    (re.compile(r"(?<![A-Za-z])-?\d+(\.\d+)?"), "N"),
    (re.compile(r"[^\w\[\],:']+"), " "),
)
_MOST_MESSAGE = 90
# An assertion's text is the user's. Which allocation fails, or which pass trips over a bad graph, is chance.
_WORDLESS = (Kind.LOST_EFFECT, Kind.WRONG_VALUE, Kind.DEVICE, *COSTS, Kind.INVALID_GRAPH)
# One missing check of a shape raises as many messages as there are ways to get that shape wrong.
SHAPES = "shapes"
_SHAPE_COMPLAINT = re.compile(r"InvalidArgument: .*(\[[\d,]*\]|dim|[Ss]hape|depth|rank)")
# A missing kernel reads one way when a run trips over it, and another when it is found in the graph.
_MISSING_KERNEL = re.compile(r"No registered '\w+' OpKernel")
# tf.data puts this before the error of a function.
IN_A_PIPELINE = re.compile(r"Error in user-defined function passed to .*? with iterator: \S+: ")


def normalized(message: str) -> str:
    """What the messages of one root cause share."""
    message = IN_A_PIPELINE.sub("", message)
    if gap := _MISSING_KERNEL.search(message):
        return gap[0]
    return SHAPES if _SHAPE_COMPLAINT.match(message) else wording(message)


def wording(message: str) -> str:
    """The message without the names, numbers, shapes and dtypes of one case."""
    for pattern, replacement in _PARTICULARS:
        message = pattern.sub(replacement, message)
    return message[:_MOST_MESSAGE].strip(" :,")


@dataclass(frozen=True)
class Symptom:
    # The kind that was seen, and all the kinds that count.
    kind: Kind
    kinds: tuple[Kind, ...]
    # The normalized message and the top-level node. Empty admits any.
    message: str = ""
    node: str = ""
    # Compiled code that reads memory which is not its own now gives a wrong value, now fails, now dies.
    is_shifting: bool = False

    @staticmethod
    def of(divergence: Divergence) -> "Symptom":
        """The same kind, with the same message."""
        kind = divergence.kind
        return Symptom(kind, (kind,), "" if kind in _WORDLESS else normalized(divergence.message))

    @staticmethod
    def like(kind: Kind) -> "Symptom":
        """All that one cause may do: a fault gives a wrong value here, and an error or a crash there."""
        return Symptom(kind, tuple(each for each in Kind if IMPLIED.get(each) == IMPLIED.get(kind)))

    def if_serious(self) -> "Symptom":
        return replace(self, kinds=tuple(each for each in self.kinds if each.serious))

    def shifting(self) -> "Symptom":
        return Symptom(self.kind, tuple(Kind), is_shifting=True).if_serious()

    def seen_in(self, runs: Runs) -> Divergence | Unknown | None:
        """In this one run of the optimized side. Of several divergences, the worst."""
        if self._is_ruled_out(runs):
            return None
        judgement = judge(runs, *self.kinds)
        if found := next(filter(self._admits, judgement.divergences), None):
            return found
        if judgement.unknown:
            return judgement.unknown[0]
        is_void = judgement.is_void or not (runs.baseline.calls and runs.optimized.calls)
        return Unknown("an experiment on it gave nothing to compare") if is_void else None

    def __str__(self) -> str:
        more = " or the like" if len(self.kinds) > 1 else ""
        return f"{self.kind}{more} {self.node and f'at {self.node}'}".strip()

    def _admits(self, divergence: Divergence) -> bool:
        # An error that names a node comes from the compiler, and not from the code that it made.
        return (
            divergence.kind in self.kinds
            and self.node in ("", divergence.node)
            and not (self.is_shifting and divergence.raiser)
            and (not self.message or self.message == normalized(divergence.message))
        )

    def _is_ruled_out(self, runs: Runs) -> bool:
        """By the optimized run alone, which spares the baseline."""
        if len(self.kinds) > 1 or not runs.optimized.calls:
            return False
        if self.kind is Kind.INVALID_GRAPH:
            return not runs.optimized.pass_failure
        errors = (normalized(summary(call.error)) for call in runs.optimized.calls if call.error)
        # A kernel may be missing in a branch that was not taken.
        must_raise = self.kind in (Kind.ERROR, Kind.LEAK) or (
            self.kind is Kind.KERNEL_GAP and not any(node.op in BRANCHES for node in runs.case.walk())
        )
        is_missing = must_raise and bool(self.message) and self.message not in errors
        return is_missing or self.kind in (Kind.CRASH, Kind.HANG)


def same_outcome(one: Observation, other: Observation) -> bool:
    """Bit for bit, and with the same complaints. Memory is not compared."""

    def ending(seen: Observation) -> tuple[object, ...]:
        death = seen.death and (seen.death.cause, seen.death.signal)
        return death, bool(seen.rejected), wording(seen.pass_failure), len(seen.calls)

    return ending(one) == ending(other) and all(map(_same_call, one.calls, other.calls))


def _same_call(one: Call, other: Call) -> bool:
    if one.error or other.error:
        return bool(
            one.error and other.error and wording(summary(one.error)) == wording(summary(other.error))
        )
    return same_values(one, other)
