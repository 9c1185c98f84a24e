"""Judge one given case in every setting that the target has, and triage what diverges."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import needs_a_session
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.edits import prune, renumber
from grapfuzz.corpus.target import Target
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab, Limits, Observation
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.reduce.reducer import Budget
from grapfuzz.triage.sorting import Context, Unjudged, sort_out


@dataclass
class Examination:
    findings: list[Finding] = field(default_factory=list)
    # Each variant that was judged, with its baseline. Its nodes are in the pruned case's order, renumbered.
    tried: list[tuple[Case, Observation]] = field(default_factory=list)
    unjudged: list[Unjudged] = field(default_factory=list)
    # What goes wrong with the optimizer off.
    kernel_bugs: list[str] = field(default_factory=list)
    # A large model differs, and the part where that starts is within what the optimizer may do.
    has_legal_differences: bool = False


def examine(
    lab: Lab,
    case: Case,
    budget: Budget,
    limits: Limits = Limits(),
    *,
    progress: Callable[[str], None] = lambda _: None,
    earlier: Iterable[Finding] = (),
) -> Examination:
    """`budget` is for reducing each finding. One of the `earlier` findings is not reduced anew."""
    result, at_hand, found = Examination(), {each.signature: each for each in earlier}, dict[str, None]()
    kinds = {signature: each.kind for signature, each in at_hand.items()}
    context = Context(kinds)
    for variant in variants(renumber(prune(case)), lab.target):
        progress(f"running it {describe(variant)}")
        runs = Runs(lab, variant, limits=limits)
        judgement = judge(runs)
        result.tried.append((variant, runs.baseline))
        result.kernel_bugs += filter(None, [judgement.kernel_bug])
        result.unjudged += [Unjudged(variant, each.reason) for each in judgement.unknown]
        pending = sort_out(runs, judgement.divergences, context)
        for suspect in pending.suspects:  # Triage may add to them.
            if suspect.cause and context.has_named(suspect):
                found[suspect.cause.signature] = None
                continue
            progress(f"reducing a divergence of kind {suspect.divergence.kind}")
            outcome = triage(lab, suspect, context, budget, limits)
            if finding := outcome.finding:
                at_hand[finding.signature], kinds[finding.signature] = finding, finding.kind
            if signature := finding.signature if finding else outcome.repeat:
                found[signature] = None
            pending.suspects.extend(outcome.rest.suspects)
            pending.unjudged.extend(outcome.rest.unjudged)
        result.unjudged += pending.unjudged
    result.findings = [at_hand[each] for each in found]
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
