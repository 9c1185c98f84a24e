"""Is it the optimizer? The answer for one case, and its wording."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import unpredictable
from grapfuzz.corpus.case import Case, producer
from grapfuzz.corpus.case.edits import prune, renumber
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.words import counted
from grapfuzz.examination import limits
from grapfuzz.examination.examine import describe, examine
from grapfuzz.examination.explain import explain
from grapfuzz.examination.large import examine_large
from grapfuzz.examination.privacy import without_names, without_weights
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.checks.outcomes import is_assertion, is_end_of_data, raiser, summary
from grapfuzz.oracles.lab import Lab, Observation
from grapfuzz.triage.reduce.reducer import Budget

_NUMBERED = re.compile(r"\bn\d+\b")
_DEATHS = {
    "crash": "TensorFlow crashes ({}).",
    "hang": "It does not finish.",
    "memory": "It needs more memory than this machine can spare.",
}


class Verdict(StrEnum):
    """The most telling first."""

    OPTIMIZER = "optimizer"
    INCONCLUSIVE = "inconclusive"
    FAILS_ANYWAY = "fails-anyway"
    NO_DIVERGENCE = "no-divergence"


@dataclass(frozen=True)
class Answer:
    findings: tuple[Finding, ...] = ()
    # The settings in which both sides were compared, in words.
    tried: tuple[str, ...] = ()
    # How it fails without the optimizer in every setting, then what may help.
    failure: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # Why a difference that may be serious could not be judged.
    reasons: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        if any(each.kind.serious for each in self.findings):
            return Verdict.OPTIMIZER
        if self.reasons:
            return Verdict.INCONCLUSIVE
        if self.findings and not self.failure:
            return Verdict.OPTIMIZER
        return Verdict.FAILS_ANYWAY if self.failure else Verdict.NO_DIVERGENCE


def overall(answers: Iterable[Answer]) -> Verdict:
    return min((each.verdict for each in answers), key=list(Verdict).index)


def answer(
    lab: Lab,
    case: Case,
    budget: Budget,
    *,
    progress: Callable[[str], None] = lambda _: None,
    earlier: Iterable[Finding] = (),
) -> Answer:
    """As for `examine`, `budget` is for each finding, and `earlier` findings are not reduced anew."""
    case = prune(case)
    suited = limits.for_case(case)
    if case.settings.memory_cap_mib:
        # An allocation that fails waits ten seconds first, so do not learn the same in every setting.
        once = replace(case, schedule=case.schedule[:1])
        baseline = lab.run(once, BASELINE, suited)
        if any(call.error and call.error.code == "ResourceExhausted" for call in baseline.calls):
            return Answer(failure=_failure(lab, once, baseline))
    if limits.is_large(case):
        examination = examine_large(lab, without_names(case), budget, suited, progress=progress)
    else:
        examination = examine(lab, without_names(case), budget, suited, progress=progress, earlier=earlier)
    theirs = {ours.name: node.name for ours, node in zip(renumber(case).walk(), case.walk(), strict=True)}
    failing = [(variant, baseline) for variant, baseline in examination.tried if _how(baseline)]
    reasons = tuple(dict.fromkeys(each.reason for each in examination.unjudged if each.may_be_serious))
    minor = (each.reason for each in examination.unjudged if not each.may_be_serious)
    notes = [f"A minor difference was seen, but {reason}." for reason in minor]
    if examination.has_legal_differences:
        notes.append("A difference was seen, but where it starts, it is legal.")
    notes += [f"With the optimizer off, {bug}." for bug in examination.kernel_bugs]
    failure: tuple[str, ...] = ()
    if len(failing) == len(examination.tried):
        # Once more under the user's names, which TensorFlow's message then holds.
        named = replace(case, settings=failing[0][0].settings)
        baseline = lab.run(named, BASELINE, suited)
        failure = _failure(lab, named, baseline if _how(baseline) else failing[0][1])
    else:
        notes += [
            f"It fails without the optimizer {describe(each)}: {_how(baseline)}" for each, baseline in failing
        ]
    notes = [_NUMBERED.sub(lambda name: theirs.get(name[0], name[0]), note) for note in notes]
    notes += _not_compared(lab, case)
    findings = [without_weights(lab, finding, budget) for finding in examination.findings]
    notes += [
        f"The repro of {each.id} keeps values of the model's own."
        for each, is_clean in findings
        if not is_clean
    ]
    tried = (describe(variant) for variant, baseline in examination.tried if baseline.calls)
    return Answer(
        tuple(each for each, _ in findings), tuple(tried), failure, tuple(dict.fromkeys(notes)), reasons
    )


def in_words(case: Case, given: Answer) -> Iterator[str]:
    """The verdict, and what goes with it but for the findings."""
    if given.verdict is Verdict.OPTIMIZER:
        passes = " and ".join(dict.fromkeys(each.guilty for each in given.findings))
        is_serious = any(each.kind.serious for each in given.findings)
        yield f"It is the optimizer: {passes} changes what this does{'' if is_serious else ', a little'}."
    if given.reasons:
        lead = "Inconclusive" if given.verdict is Verdict.INCONCLUSIVE else "There may be more"
        yield f"{lead}: a difference was seen that could not be judged."
        yield from (f"  Reason: {reason}." for reason in given.reasons)
    if given.failure:
        yield "It fails without the optimizer too."
        yield from (f"  {line}" for line in given.failure)
    if given.verdict is Verdict.NO_DIVERGENCE:
        nodes, sets = case.size, counted(len(case.feeds), "set")
        yield "No divergence: it does the same with the optimizer on and off."
        yield f"  Tried {nodes:,} nodes on {sets} of inputs: {'; '.join(given.tried)}."
    yield from (f"  {note}" for note in given.notes)


def _not_compared(lab: Lab, case: Case) -> Iterator[str]:
    by_chance = unpredictable(case, lab.target)
    if skipped := [ref for ref in (*case.graph.results, *case.variables) if producer(ref) in by_chance]:
        more = f" and {len(skipped) - 1} more" if len(skipped) > 1 else ""
        yield f"The values of {skipped[0]!r}{more} were not compared: they may vary from run to run."


def _how(baseline: Observation) -> str:
    """How the baseline fails, if it does."""
    if baseline.death:
        return _DEATHS[baseline.death.cause].format(baseline.death.signal)
    errors = [call.error for call in baseline.calls if call.error]
    if len(errors) < len(baseline.calls):  # A case may end some of its calls in these ways on purpose.
        errors = [each for each in errors if not (is_assertion(each) or is_end_of_data(each))]
    return summary(errors[0]) if errors else baseline.rejected.partition("\n")[0]


def _failure(lab: Lab, case: Case, baseline: Observation) -> tuple[str, ...]:
    raisers = (raiser(case, call.error)[0] for call in baseline.calls if call.error)
    where = [f"The node that raises is {name!r}." for name in raisers if name][:1]
    return (_how(baseline), *where, *explain(lab, case, baseline))
