"""Judge the variants of one given case, and triage what diverges."""

import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import has_dataset_functions
from grapfuzz.corpus.case import Case, producer
from grapfuzz.examination.limits import for_case, is_large
from grapfuzz.examination.locating import is_model, located, users_names
from grapfuzz.examination.narrowing import parts_with
from grapfuzz.examination.signs import VALUES, compared, gaps, signs, values_differ
from grapfuzz.examination.variants import Variant
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.checks.refusals import refusal
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab, Observation
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.reduce.reducer import Budget
from grapfuzz.triage.sorting import Context, Unjudged, sort_out

_MOST_PARTS = 12
_BEFORE_THE_FIRST_OP = "# Before the first op runs: a dataset's functions keep the options of that moment."


@dataclass(frozen=True)
class Trial:
    """What the runs of one variant showed, whatever the oracles make of it."""

    variant: Variant
    # Without its values.
    baseline: Observation
    # How many calls gave values on both sides, and whether variables were among those.
    calls: int
    has_variables: bool
    is_exact: bool
    # By the user's names, what differs and may do so between two right runs.
    by_chance: tuple[str, ...]
    # How XLA declines to compile it, if it does.
    refusal: str


class Examination:
    """`budget` is for reducing each finding. One of the `earlier` findings is not reduced anew."""

    def __init__(
        self, lab: Lab, budget: Budget, progress: Callable[[str], None], earlier: Iterable[Finding] = ()
    ) -> None:
        self._lab, self._budget, self._progress = lab, budget, progress
        self._at_hand = {each.signature: each for each in earlier}
        self._kinds = {signature: each.kind for signature, each in self._at_hand.items()}
        self._context = Context(self._kinds)
        self._followed: set[Hashable] = set()
        self.findings: dict[str, Finding] = {}
        self.unjudged: list[Unjudged] = []
        # Values differ clearly, and wherever that starts it is within what the optimizer may do.
        self.has_legal_differences = False
        # The sets of passes that cure a finding, and without which the model's values still differ.
        self.partial_cures: list[tuple[str, ...]] = []

    def of(self, variants: Iterable[Variant]) -> list[Trial]:
        """Their nodes must be named by `renumber`. A large case is left at its first serious finding."""
        trials = []
        for variant in variants:
            self._progress(f"running it {variant}")
            runs = Runs(self._lab, variant.case, limits=for_case(variant.case))
            trials.append(_trial(variant, runs))
            if trials[-1].refusal:
                continue
            if not is_large(runs.case):
                # An excuse, such as a tie that rounding turns, covers all that follows it, a bug too.
                if self._is_cleared(runs, runs) and is_model(runs.case) and values_differ(runs):
                    self._follow(VALUES, runs)
                continue
            for sign in signs(runs):
                # Values may differ for another reason in each variant.
                if sign == VALUES or sign not in self._followed:
                    self._follow(sign, runs)
                if self._has_serious_finding():
                    return trials
        return trials

    def _follow(self, sign: Hashable, model: Runs) -> None:
        self._followed.add(sign)
        parts, is_legal = parts_with(sign, model, self._progress), True
        for part in itertools.islice(parts, _MOST_PARTS):
            is_legal &= self._is_cleared(part, model)
            if self._has_serious_finding() or sign != VALUES:
                return
        if next(parts, None):
            reason = f"the two sides differ in more than {_MOST_PARTS} places, and only those were judged"
            self.unjudged.append(Unjudged(model.case, reason))
        self.has_legal_differences |= is_legal

    def _is_cleared(self, runs: Runs, model: Runs) -> bool:
        """Put the model, or a part of it, before the oracles, and take up what they say."""
        judgement = judge(runs)
        if judgement.kernel_bug and runs.baseline.calls:  # The oracles then have nothing to go by.
            self.unjudged.append(Unjudged(runs.case, judgement.kernel_bug))
        self.unjudged += [Unjudged(runs.case, each.reason) for each in judgement.unknown]
        pending = sort_out(runs, judgement.divergences, self._context)
        for suspect in pending.suspects:  # Triage may add to them.
            if suspect.cause and self._context.has_named(suspect):
                self._note(suspect.cause.signature, model)
                continue
            self._progress(f"reducing a divergence of kind {suspect.divergence.kind}")
            outcome = triage(self._lab, suspect, self._context, self._budget, runs.limits)
            if finding := outcome.finding:
                self._at_hand[finding.signature], self._kinds[finding.signature] = finding, finding.kind
                self.findings.pop(finding.signature, None)  # It had done only minor harm.
            if signature := finding.signature if finding else outcome.repeat:
                self._note(signature, model)
            pending.suspects.extend(outcome.rest.suspects)
            pending.unjudged.extend(outcome.rest.unjudged)
        self.unjudged += pending.unjudged
        return not (judgement.divergences or judgement.unknown or judgement.kernel_bug)

    def _note(self, signature: str, model: Runs) -> None:
        if signature not in self.findings:
            finding = self._at_hand[signature]
            self._progress("trying the workaround on the whole model")
            cured = model.without(finding.cure)
            self.findings[signature] = located(_with_its_place(finding, model.case), model, cured)
            if values_differ(cured):
                self.partial_cures.append(finding.cure)

    def _has_serious_finding(self) -> bool:
        return any(each.kind.serious for each in self.findings.values())


def _with_its_place(finding: Finding, model: Case) -> Finding:
    """The reduced case may no longer show that the bug lies in a dataset's function."""
    is_too_late = "set_experimental_options" in finding.workaround and "first op" not in finding.workaround
    if is_too_late and has_dataset_functions(model):
        return replace(finding, workaround=f"{_BEFORE_THE_FIRST_OP}\n{finding.workaround}")
    return finding


def _trial(variant: Variant, runs: Runs) -> Trial:
    calls = tuple(dataclasses.replace(call, outputs=(), variables={}) for call in runs.baseline.calls)
    pairs = compared(runs) if calls else []
    apart = dict.fromkeys(gap.ref for gap in gaps(runs)) if pairs else {}
    names = users_names(runs.case)
    return Trial(
        variant,
        dataclasses.replace(runs.baseline, calls=calls),
        calls=len(pairs),
        has_variables=any(pair.baseline.variables for pair in pairs),
        is_exact=not apart,
        by_chance=tuple(names[ref] for ref in apart if producer(ref) in runs.unpredictable),
        refusal=refusal(runs) if calls else "",
    )
