"""What must stay the same about a divergence while triage changes its case."""

import re
from dataclasses import dataclass

from grapfuzz.corpus.case import DTYPES
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.op_traits import BRANCHES
from grapfuzz.oracles.checks.outcomes import summary
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import judge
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
_WORDLESS = (Kind.LOST_EFFECT, Kind.WRONG_VALUE, Kind.DEVICE, Kind.OOM, Kind.INVALID_GRAPH)
# One missing check of a shape raises as many messages as there are ways to get that shape wrong.
SHAPES = "shapes"
_SHAPE_COMPLAINT = re.compile(r"InvalidArgument: .*(\[[\d,]*\]|dim|[Ss]hape|depth|rank)")
# A missing kernel reads one way when a run trips over it, and another when it is found in the graph.
_MISSING_KERNEL = re.compile(r"No registered '\w+' OpKernel")
# tf.data puts this before the error of a function.
_IN_A_PIPELINE = re.compile(r"Error in user-defined function passed to .*? with iterator: \S+: ")


def normalized(message: str) -> str:
    """What the messages of one root cause share."""
    message = _IN_A_PIPELINE.sub("", message)
    if gap := _MISSING_KERNEL.search(message):
        return gap[0]
    return SHAPES if _SHAPE_COMPLAINT.match(message) else wording(message)


def wording(message: str) -> str:
    """The message without the names, numbers, shapes and dtypes of one case."""
    for pattern, replacement in _PARTICULARS:
        message = pattern.sub(replacement, message)
    return message[:_MOST_MESSAGE].strip(" :,")


def anew(runs: Runs, kind: Kind) -> Runs:
    """The baseline need not run again, unless it is its peak that matters: that depends on scheduling."""
    return runs.of(runs.case) if kind is Kind.OOM else runs.again()


@dataclass(frozen=True)
class Symptom:
    kind: Kind
    # The normalized message.
    detail: str
    # How many runs to try: more than one for a race.
    tries: int = 1
    # What reads memory that is not its own now gives a wrong value, now fails, now dies. All count.
    is_shifting: bool = False

    @staticmethod
    def of(divergence: Divergence) -> "Symptom":
        return Symptom(
            divergence.kind, "" if divergence.kind in _WORDLESS else normalized(divergence.message)
        )

    def shown_by(self, runs: Runs, node: str = "") -> Divergence | None:
        """The divergence with this symptom, at the given node if there is one."""
        for attempt in range(self.tries):
            runs = anew(runs, self.kind) if attempt else runs
            if self.is_shifting:
                # An error that names a node comes from the compiler, and not from the code that it made.
                shown = (each for each in judge(runs).divergences if each.kind.serious and not each.raiser)
                if first := next(shown, None):
                    return first
                continue
            for divergence in () if self._is_ruled_out(runs) else judge(runs, self.kind).divergences:
                if Symptom.of(divergence) == Symptom(self.kind, self.detail) and node in (
                    "",
                    divergence.node,
                ):
                    return divergence
        return None

    def _is_ruled_out(self, runs: Runs) -> bool:
        """By the optimized run alone, which spares the baseline."""
        if self.kind in (Kind.CRASH, Kind.HANG):
            return runs.optimized.death is None
        if self.kind is Kind.INVALID_GRAPH:
            return not runs.optimized.pass_failure
        errors = (normalized(summary(call.error)) for call in runs.optimized.calls if call.error)
        # A kernel may be missing in a branch that was not taken.
        must_raise = self.kind in (Kind.ERROR, Kind.LEAK) or (
            self.kind is Kind.KERNEL_GAP and not any(node.op in BRANCHES for node in runs.case.walk())
        )
        return must_raise and bool(self.detail) and self.detail not in errors
