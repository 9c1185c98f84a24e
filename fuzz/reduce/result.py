"""What `reduce` gives back for one failure, at any stage of its reduction."""

import hashlib
from dataclasses import dataclass

from grapfuzz.checking.verdict import Verdict
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.words import slug
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.finding import Finding
from grapfuzz.reduce.failure import Failure

_HARMS = {
    Kind.CRASH: "crashes the process",
    Kind.HANG: "hangs",
    Kind.KERNEL_GAP: "has no kernel",
    Kind.OOM: "runs out of memory",
}


@dataclass(frozen=True)
class Result:
    # Of its folder. The same input and failure get the same name in every run.
    name: str
    # Its nodes are named by `renumber`, and have their origins.
    case: Case
    verdict: Verdict
    # None where a command decides.
    kind: Kind | None = None
    failure: Failure | None = None
    # Once the optimizer's part is known; and once that is written up.
    cause: Cause | None = None
    finding: Finding | None = None
    # One that was seen to fail.
    script: str = ""
    # No pass can take anything more away.
    is_minimal: bool = False
    # It holds values or names of the user's.
    is_private: bool = True
    # What fails in it, in the words of the command line and of a draft.
    ops: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        if self.kind is None:
            return "the command finds it interesting"
        subject = " then ".join(self.ops) or "the graph"
        raises = f"raises {self.failure.code}" if self.failure else f"has a divergence of kind {self.kind}"
        when = (
            "without the optimizer too"
            if self.verdict is Verdict.FAILS_ANYWAY
            else "with the optimizer alone"
        )
        blame = f" ({self.cause.rewrite or self.cause.guilty})" if self.cause else ""
        return f"{subject} {_HARMS.get(self.kind, raises)}, {when}{blame}"


def name_for(words: str, *identity: object) -> str:
    return f"{slug(words)[:60]}-{hashlib.blake2b(repr(identity).encode(), digest_size=4).hexdigest()}"
