"""Judge one given case in every setting that the target has, and triage what diverges."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.edits import prune, renumber
from grapfuzz.corpus.state import needs_a_session
from grapfuzz.corpus.target import Target
from grapfuzz.finding import Finding, Profile
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.observation import Observation
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.pipeline import Dismissed, triage
from grapfuzz.triage.recognize import Suspect, sort_out

# A graph can hold many bugs. Each round names one, and looks behind it.
_MOST_ROUNDS = 6


@dataclass
class Examination:
    findings: list[Finding] = field(default_factory=list)
    # Each variant that was judged, with its baseline. Its nodes are in the pruned case's order, renumbered.
    tried: list[tuple[Case, Observation]] = field(default_factory=list)
    # Why each divergence that is no finding is none, and what goes wrong with the optimizer off.
    dismissed: list[str] = field(default_factory=list)
    kernel_bugs: list[str] = field(default_factory=list)


def examine(
    lab: Lab, case: Case, *, seconds: float, progress: Callable[[str], None] = lambda _: None
) -> Examination:
    """`seconds` is the budget for reducing each finding."""
    result, profiles = Examination(), list[Profile]()
    for variant in variants(renumber(prune(case)), lab.target):
        progress(f"running it {describe(variant)}")
        runs = Runs(lab, variant)
        judgement = judge(runs)
        result.tried.append((variant, runs.baseline))
        result.kernel_bugs += [judgement.kernel_bug] * bool(judgement.kernel_bug)
        settled: list[Suspect] = []
        for _ in range(_MOST_ROUNDS):
            suspects = sort_out(runs, judgement.divergences, profiles).suspects
            kinds = {each.divergence.kind for each in settled}
            suspect = next((each for each in suspects if each.divergence.kind not in kinds), None)
            if suspect is None:
                break
            progress(f"reducing a divergence of kind {suspect.divergence.kind}")
            named = {each.signature for each in result.findings}
            outcome = triage(lab, suspect.case, suspect.divergence, seconds=seconds, named=named)
            if isinstance(outcome, Finding):
                result.findings.append(outcome)
                profiles += outcome.profiles
            else:
                settled.append(suspect)
                result.dismissed += [outcome.reason] if isinstance(outcome, Dismissed) else []
    return result


def variants(case: Case, target: Target) -> Iterator[Case]:
    """The case as it is, then in the other runtime and the other oneDNN mode."""
    settings = case.settings
    runtimes = [each for each in target.runtimes if each == "session" or not needs_a_session(case)]
    for onednn in (settings.onednn, not settings.onednn) if target.has_onednn else (False,):
        for runtime in sorted(runtimes, key=lambda each: each != settings.runtime):
            yield replace(case, settings=replace(settings, runtime=runtime, onednn=onednn))


def describe(case: Case) -> str:
    runtime = "as a tf.function" if case.settings.runtime == "function" else "in a Session"
    return f"{runtime}, oneDNN {'on' if case.settings.onednn else 'off'}"
