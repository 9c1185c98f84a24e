"""Is it the optimizer? The answer for one case."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import mutates
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.edits import prune, renumber
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.words import abridged
from grapfuzz.examination import limits
from grapfuzz.examination.chance import pinned
from grapfuzz.examination.datasets import iterated
from grapfuzz.examination.examine import Examination, Trial
from grapfuzz.examination.explain import explain
from grapfuzz.examination.locating import is_model, with_callers_layers, without_origins
from grapfuzz.examination.privacy import without_names, without_weights
from grapfuzz.examination.question import Question
from grapfuzz.examination.variants import Variant, variants
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.checks.outcomes import is_assertion, is_end_of_data, raiser, summary
from grapfuzz.oracles.lab import Lab, Observation
from grapfuzz.triage.reduce.reducer import Budget

_NUMBERED = re.compile(r"\bn\d+\b")
_MOST_NAMED = 3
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
class Compared:
    """What both sides gave for the model, or for one of its datasets."""

    outputs: int
    variables: int
    # Each set of feeds, as in "x: float32[2,6]"; for a dataset, how many elements.
    inputs: tuple[str, ...]
    elements: int
    settings: tuple[str, ...]
    # Bit for bit, and not only within rounding.
    is_exact: bool


@dataclass(frozen=True)
class Answer:
    findings: tuple[Finding, ...] = ()
    compared: tuple[Compared, ...] = ()
    # How it fails without the optimizer in every setting, then what may help.
    failure: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # Why an output was not compared, or a difference that may be serious could not be judged.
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
    question: Question = Question(),
    as_given: bool = False,
) -> Answer:
    """`budget` is for each finding, and `earlier` findings are not reduced anew.

    If `as_given`, only the case's own settings and shapes are tried.
    """
    case = prune(replace(case, graph=with_callers_layers(case.graph)))
    examination = Examination(lab, budget, progress, earlier)
    # XLA does not compile a dataset's functions.
    datasets = list(iterated(case)) if is_model(case) and question.optimizer != XLA.name else []
    programs = [each for each in datasets if isinstance(each, Case)]
    if case.graph.results or not programs or (case.variables and mutates(case)):
        programs.insert(0, case)
    programs = [each for program in programs for each in question.cases(program, lab.target)]
    answers = [_of_one(lab, each, examination, as_given=as_given) for each in programs]

    reasons = [each.reason for each in datasets if isinstance(each, Unknown)]
    reasons += [each.reason for each in examination.unjudged if each.may_be_serious]
    reasons += [] if case.graph.results or datasets or mutates(case) else _nothing_to_compare(case)
    reasons += [reason for each in answers for reason in each.reasons]
    notes = [*(note for each in answers for note in each.notes), *_notes(examination)]
    findings = []
    for found in examination.findings.values():
        finding, is_clean = without_weights(lab, found, budget)
        findings.append(replace(finding, case=without_origins(finding.case), where=found.where))
        notes += [] if is_clean else [f"The repro of {finding.id} keeps values of the model's own."]
    return Answer(
        tuple(findings),
        tuple(compared for each in answers for compared in each.compared),
        next((each.failure for each in answers if each.failure), ()),
        tuple(dict.fromkeys(notes)),
        tuple(dict.fromkeys(reasons)),
    )


def _of_one(lab: Lab, case: Case, examination: Examination, *, as_given: bool) -> Answer:
    """All but the findings, which the examination keeps."""
    if case.settings.memory_cap_mib:
        # An allocation that fails waits ten seconds first, so do not learn the same in every setting.
        once = replace(case, schedule=case.schedule[:1])
        baseline = lab.run(once, BASELINE, limits.for_case(case))
        if any(call.error and call.error.code == "ResourceExhausted" for call in baseline.calls):
            return Answer(failure=_failure(lab, once, baseline))
    ours = _prepared(case)
    trials = examination.of([Variant(ours)] if as_given else variants(ours, lab.target))

    failing = [each for each in trials if _how(each.baseline)]
    if len(failing) == len(trials):
        return _failing(lab, case, failing[0])
    theirs = {node.name: node.origin.name for node in ours.walk() if node.origin}
    notes = [f"It fails without the optimizer {each.variant}: {_how(each.baseline)}" for each in failing]
    notes = [_NUMBERED.sub(lambda name: theirs.get(name[0], name[0]), note) for note in notes]
    reasons = [f"XLA declines to compile it: {each.refusal}" for each in trials if each.refusal]
    if by_chance := list(dict.fromkeys(name for each in trials for name in each.by_chance)):
        skipped = f"{abridged(by_chance, _MOST_NAMED)} may vary from run to run, and could not be compared"
        # A case of the fuzzer's has its random results on purpose.
        reasons += [skipped] if is_model(case) else []
        notes += [] if is_model(case) else [f"{skipped}."]
    return Answer(compared=(_compared(case, trials),), notes=tuple(notes), reasons=tuple(reasons))


def _prepared(case: Case) -> Case:
    # Each call of a training step hands back all of the weights.
    if limits.is_large(case) and mutates(case) and all(step.action == "call" for step in case.schedule):
        case = replace(case, schedule=case.schedule[:2])
    return renumber(without_names(pinned(case) if is_model(case) else case))


def _compared(case: Case, trials: list[Trial]) -> Compared:
    schedule = trials[0].variant.case.schedule
    used = (case.feeds[index] for index in sorted({step.feeds for step in schedule}))
    return Compared(
        outputs=len(case.graph.results),
        variables=len(case.variables) if any(each.has_variables for each in trials) else 0,
        inputs=tuple(
            ", ".join(f"{name}: {value.type}" for name, value in each.items()) for each in used if each
        ),
        elements=max(each.calls for each in trials) if case.datasets else 0,
        settings=tuple(dict.fromkeys(str(each.variant) for each in trials if each.baseline.calls)),
        is_exact=all(each.is_exact for each in trials),
    )


def _nothing_to_compare(case: Case) -> list[str]:
    """Of a case without results and variables. An assertion has an outcome too."""
    has_checks = any(node.op in ("Assert", "CheckNumerics") for node in case.walk())
    return [] if has_checks or not is_model(case) else ["it gives no value, and changes no variable"]


def _notes(examination: Examination) -> Iterator[str]:
    for each in examination.unjudged:
        if not each.may_be_serious:
            yield f"A minor difference was seen, but {each.reason}."
    if examination.has_legal_differences:
        yield "Some values differ clearly, but where that starts it is legal, as rounding is."
    for cure in examination.partial_cures:
        yield f"With {' and '.join(cure)} off, the model's values still differ."


def _failing(lab: Lab, case: Case, trial: Trial) -> Answer:
    """Once more as the user wrote it, so that TensorFlow's message holds the user's names."""
    named = replace(case, settings=trial.variant.case.settings)
    baseline = lab.run(named, BASELINE, limits.for_case(case))
    if not _how(baseline) and is_model(case) and pinned(case) != case:
        return Answer(reasons=(f"it fails once its random numbers are fixed: {_how(trial.baseline)}",))
    return Answer(failure=_failure(lab, named, baseline if _how(baseline) else trial.baseline))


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
