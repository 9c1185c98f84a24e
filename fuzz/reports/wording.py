"""What every report says of a finding in the same way."""

import re
from collections.abc import Iterable, Sequence

from packaging.version import Version

from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.findings.cause import CLUSTERING, DYNAMIC_SIZE
from grapfuzz.findings.finding import Finding

MEANINGS = {
    Kind.WRONG_VALUE: "The optimized graph returns another value, and rounding does not explain it.",
    Kind.LOST_EFFECT: "The optimized graph skips an assertion or a variable update that a result waits for.",
    Kind.CRASH: "With the optimizer on, the process dies.",
    Kind.HANG: "With the optimizer on, the call never returns.",
    Kind.LEAK: "With the optimizer on, a call leaves something behind: later calls fail, or memory grows.",
    Kind.ERROR: "With the optimizer on, a valid graph raises an error.",
    Kind.KERNEL_GAP: "The optimized graph holds a node that has no kernel for its device and type.",
    Kind.OOM: "With the optimizer on, the graph runs out of memory where it otherwise has ample room.",
    Kind.SLOW: "With the optimizer on, a call takes a hundred times the CPU time, or more.",
    Kind.DEVICE: "With the optimizer on, the graph is right on one device and wrong on another.",
    Kind.PRECISION: "The optimized graph is equal over the reals, but far less accurate.",
    Kind.SPECIAL_VALUE: "The optimizer changes the result where a value is NaN, infinite or a signed zero.",
    Kind.LOST_ERROR: "With the optimizer on, an invalid graph returns a value and no error.",
    Kind.INVALID_GRAPH: "A pass fails or emits a malformed graph, and Grappler carries on without it.",
}

_MOST_FRAMES = 6
_CORRUPTION_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGILL")
# What glibc says before it aborts on a damaged heap or stack.
_CORRUPTION_LOG = re.compile(r"(free|malloc|realloc|munmap_chunk)\(\): |double free|corrupted|stack smashing")
# The folders of an absolute path, which may hold spaces if it is quoted. A device's name has colons.
_FOLDERS = re.compile(r"""(?<=["'])/[^"'\n:]+/|(?:file://|(?<![\w./]))~?/(?:[^\s/:"']+/)+""")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Worst first, and within a kind the new ones first."""
    return sorted(
        findings,
        key=lambda each: (
            each.fixed,
            each.kind.rank,
            status(each) != "new",
            status(each) != "unlike",
            each.id,
        ),
    )


def status(finding: Finding) -> str:
    if finding.fixed:
        return "fixed"
    if finding.known and finding.is_unlike_its_entry:
        return "unlike"
    return "known" if finding.known else "inherited" if finding.inherited else "new"


def releases(finding: Finding) -> list[tuple[str, str]]:
    """Each version that was tried, oldest first, and what it does."""
    words = {
        "shows": "affected",
        "absent": "not affected",
        "cannot-run": "cannot run the case",
        "inconclusive": "could not tell",
    }
    order = sorted(finding.releases, key=age)
    return [(version, words[finding.releases[version]]) for version in order]


def age(release: str) -> tuple[bool, Version]:
    """To sort by. The catalogue has "nightly" for a version."""
    return release == "nightly", Version("0" if release == "nightly" else release)


def may_corrupt_memory(signal: str, log: str) -> bool:
    return signal in _CORRUPTION_SIGNALS or bool(signal.startswith("SIG") and _CORRUPTION_LOG.search(log))


def belongs_to_openxla(finding: Finding) -> bool:
    """If a pass cures it, or if the module is built and then fails, or mistakes a dynamic size."""
    if finding.guilty != LOWERING:
        return True
    is_late = finding.kind in (Kind.ERROR, Kind.CRASH, Kind.HANG) or DYNAMIC_SIZE in finding.circumstances
    return bool(finding.hlo) and is_late and CLUSTERING not in finding.circumstances


def upstream_url(finding: Finding) -> str:
    """The upstream report's address, if it is one that is safe to link to."""
    return finding.upstream if re.fullmatch(r"https?://[\w./#?=&%~:-]+", finding.upstream) else ""


def comparison(finding: Finding) -> str:
    return scrubbed(f"optimizer off: {finding.expected}\noptimizer on:  {finding.actual}")


def stack(frames: Sequence[str]) -> str:
    """The innermost functions on one line, each before its caller."""
    return " < ".join(frames[:_MOST_FRAMES])


def scrubbed(text: str) -> str:
    """Without this machine's folders, and without the characters that XML cannot hold."""

    def shortened(match: re.Match[str]) -> str:
        return ".../" + "".join(re.split(r"(?:site|dist)-packages/", match[0])[1:][-1:])

    return _UNPRINTABLE.sub("\ufffd", _FOLDERS.sub(shortened, text))
