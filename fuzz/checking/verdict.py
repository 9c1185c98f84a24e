"""Is it the optimizer? The answer for one case."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from msgspec.structs import replace

from grapfuzz.checking.chance import pinned
from grapfuzz.checking.collecting import Collection
from grapfuzz.checking.datasets import is_read_by_element, iterated
from grapfuzz.checking.escort import Escort
from grapfuzz.checking.examine import Examination
from grapfuzz.checking.failing import Failure, described, doubt_about, failure_of, how_it_fails
from grapfuzz.checking.further import Further
from grapfuzz.checking.limits import for_case
from grapfuzz.checking.locating import (
    is_model,
    users_names,
    with_callers_layers,
    with_users_names,
    without_origins,
)
from grapfuzz.checking.provenance import Provenance
from grapfuzz.checking.question import Question
from grapfuzz.checking.stand_ins import without_names
from grapfuzz.checking.trial import Trial
from grapfuzz.checking.variants import Variant, variants
from grapfuzz.corpus.analysis.state import mutates
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.edits import prune, renumber
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.target import Target
from grapfuzz.corpus.words import abridged, counted
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.checks.outcomes import is_end_of_data
from grapfuzz.oracles.lab import Lab
from grapfuzz.triage.budget import Budget

_MOST_NAMED = 3


class Verdict(StrEnum):
    """The most telling first."""

    OPTIMIZER = "optimizer"
    # To the command of `reduce --test`.
    INTERESTING = "interesting"
    INCONCLUSIVE = "inconclusive"
    FAILS_ANYWAY = "fails-anyway"
    NO_DIVERGENCE = "no-divergence"


@dataclass(frozen=True)
class Compared:
    """What both sides gave for the model, or for one of its datasets."""

    outputs: int
    variables: int
    # Each set of feeds that gave values on both sides, as in "x: float32[2,6]".
    inputs: tuple[str, ...]
    # Of a dataset's first epoch.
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
    # Each step is right, and rounding makes an output differ clearly all the same. The notes say how.
    has_differing_outputs: bool = False

    @property
    def is_complete(self) -> bool:
        """Whether the program ran, and all that it gives was compared."""
        return not (self.failure or self.reasons)

    @property
    def verdict(self) -> Verdict:
        if any(each.is_serious for each in self.findings):
            return Verdict.OPTIMIZER
        if self.reasons:
            return Verdict.INCONCLUSIVE
        if self.findings and not self.failure:
            return Verdict.OPTIMIZER
        return Verdict.FAILS_ANYWAY if self.failure else Verdict.NO_DIVERGENCE


def answer(
    lab: Lab,
    case: Case,
    budget: Budget,
    *,
    progress: Callable[[str], None] = lambda _: None,
    earlier: Iterable[Finding] = (),
    question: Question = Question(),
    provenance: Provenance = Provenance(),
    as_given: bool = False,
    escort: Escort | None = None,
) -> Answer:
    """`budget` is for each finding, and `earlier` findings are not reduced anew.

    If the budget has a deadline, the time until then goes to more inputs. If `as_given`, only the case's own
    settings and shapes are tried.
    """
    case, escort = tidied(case), escort or Escort(lab)
    collection = Collection(budget, progress, earlier, escort, is_private=provenance.is_private)
    examination = Examination(escort.runs_of, collection, progress, budget.deadline)
    further = Further(lab, examination, budget.deadline if escort.fills_the_time else math.inf, case.size)
    parts = list(programs_of(case, question, lab.target))
    programs = [_Program(lab, each, case, provenance) for each in parts if isinstance(each, Case)]
    has_datasets = any(isinstance(each, Unknown) or is_read_by_element(each) for each in parts)
    for program in programs:
        program.run(examination, further, as_given=as_given)
    calls = [each for each in programs if not each.case.datasets]
    if calls and not any(each.failure for each in programs):
        rounds = (map(_prepared, question.cases(each, lab.target)) for each in provenance.more_inputs())
        for index, trials in enumerate(further.inputs(rounds)):
            calls[index % len(calls)].trials += trials

    reasons = [each.reason for each in parts if isinstance(each, Unknown)]
    reasons += [each.reason for each in collection.unjudged if each.may_be_serious]
    reasons += [] if case.graph.results or has_datasets or mutates(case) else _nothing_to_compare(case)
    reasons += [*examination.reasons, *_by_output(examination.uncompared)]
    reasons += [
        reason for each in programs for reason in each.reasons(has_findings=bool(collection.findings))
    ]
    blamed = {output.name for each in collection.findings.values() for output in each.where.outputs}
    remarks = {name: text for name, text in examination.remarks.items() if name not in blamed}
    notes = [*(note for each in programs for note in each.notes()), *_notes(collection, examination, remarks)]
    compared = (each.compared(examination.uncompared) for each in programs)
    return Answer(
        tuple(map(without_users_nodes, collection.findings.values())),
        tuple(filter(None, compared)),
        next((each.failure.lines for each in programs if each.failure and each.failure.lines), ()),
        tuple(dict.fromkeys((*provenance.notes, *notes))),
        tuple(dict.fromkeys(reasons)),
        bool(remarks),
    )


def tidied(case: Case) -> Case:
    return prune(replace(case, graph=with_callers_layers(case.graph)))


def programs_of(case: Case, question: Question, target: Target) -> Iterator[Case | Unknown]:
    """The model and each of its datasets, once for each optimizer; or why a dataset cannot be read."""
    # XLA does not compile a dataset's functions.
    datasets = list(iterated(case)) if is_model(case) and question.optimizer != XLA.name else []
    pipelines = [each for each in datasets if isinstance(each, Case)]
    gives_values = case.graph.results or not pipelines or (case.variables and mutates(case))
    for program in ([case] if gives_values else []) + pipelines:
        yield from question.cases(program, target)
    yield from (each for each in datasets if isinstance(each, Unknown))
    # Up to TensorFlow 2.5, Python wrote the rewrites into the graph as this op.
    is_rewritten = any(node.op.startswith("OptimizeDataset") and node.origin for node in case.walk())
    if is_rewritten and question.optimizer != XLA.name:
        yield Unknown(
            "an OptimizeDataset op applies tf.data's rewrites on both sides, so they were not judged"
        )


@dataclass
class _Program:
    """The model or one of its datasets, against one optimizer."""

    lab: Lab
    case: Case
    model: Case
    provenance: Provenance
    trials: list[Trial] = dataclasses.field(default_factory=list)
    failure: Failure | None = None
    elements: int = 0
    is_cut_short: bool = False

    def run(self, examination: Examination, further: Further, *, as_given: bool) -> None:
        if self._is_over_its_cap():
            return
        ours = _prepared(self.case)
        self.trials = last = examination.of([Variant(ours)] if as_given else variants(ours, self.lab.target))
        if is_read_by_element(ours):
            self.elements, last, self.is_cut_short = further.elements(ours, self.trials)
            self.trials = self.trials if last is self.trials else [*self.trials, *last]
        # That an invalid program crashes is the finding, and it is not to be run again in the user's process.
        if all(map(_fails, last)) and not any(each.optimized_dies for each in last):
            self.failure = failure_of(
                self.lab, self.case, self.model, last[0], self.provenance, self.elements + 1
            )

    def _is_over_its_cap(self) -> bool:
        """An allocation that fails waits ten seconds first, so do not learn the same in every setting."""
        if self.case.settings.memory_cap_mib:
            once = replace(self.case, schedule=self.case.schedule[:1])
            baseline = self.lab.run(once, BASELINE, for_case(once))
            if baseline.is_starved:
                doubt = doubt_about(
                    replace(self.model, schedule=self.model.schedule[:1]), baseline, self.provenance
                )
                lines = described(self.lab, once, baseline)
                self.failure = Failure(doubt=f"{doubt}: {lines[0]}") if doubt else Failure(tuple(lines))
        return self.failure is not None

    def reasons(self, *, has_findings: bool) -> Iterator[str]:
        refusals = [each.refusal for each in self.trials if each.refusal]
        yield from refusals
        if self.failure and self.failure.doubt:
            yield self.failure.doubt
        if self.is_cut_short:
            read = counted(self.elements, "element")
            yield f"the time ran out after {read} of a dataset: raise --time, or take fewer elements"
        # A valid program that the optimizer breaks gives no values, and its finding says so.
        is_explained = self.failure or refusals or (has_findings and not all(map(_fails, self.trials)))
        if not (is_explained or any(each.feeds for each in self.trials)):
            if not is_read_by_element(self.case):
                yield "no call gave values on both sides"
            elif not self.model.graph.results:
                yield "the dataset gives no element to compare"

    def notes(self) -> Iterator[str]:
        for each in filter(_fails, () if self.failure else self.trials):
            how = with_users_names(how_it_fails(each.baseline), each.variant.case)
            yield f"It fails without the optimizer {each.variant}: {how}"

    def compared(self, uncompared: Iterable[str]) -> Compared | None:
        trials, case = [each for each in self.trials if each.feeds], self.case
        if not trials:
            return None
        names, left_out = users_names(case), set(uncompared)
        inputs = {
            tuple(map(id, feeds.values())): feeds
            for each in trials
            for feeds in map(each.variant.case.feeds.__getitem__, sorted(each.feeds))
            if feeds
        }
        theirs = {node.name: node.origin.name for node in trials[0].variant.case.graph.nodes if node.origin}
        has_variables = any(each.has_variables for each in trials)
        return Compared(
            outputs=sum(names[ref] not in left_out for ref in case.graph.results),
            variables=sum(names[name] not in left_out for name in case.variables) if has_variables else 0,
            inputs=tuple(
                ", ".join(f"{theirs.get(name, name)}: {value.type}" for name, value in each.items())
                for each in inputs.values()
            ),
            elements=self.elements,
            settings=tuple(dict.fromkeys(str(each.variant) for each in trials)),
            is_exact=all(each.is_exact for each in trials),
        )


def _fails(trial: Trial) -> bool:
    """A dataset may be empty, and a window of one may begin at its very end."""
    errors = [call.error for call in trial.baseline.calls]
    is_empty = errors and all(each and is_end_of_data(each) for each in errors)
    return bool(how_it_fails(trial.baseline)) and not (is_empty and is_read_by_element(trial.variant.case))


def _prepared(case: Case) -> Case:
    return renumber(without_names(pinned(case) if is_model(case) else case), sorting_alike=is_model(case))


def _nothing_to_compare(case: Case) -> list[str]:
    """Of a case without results and variables. An assertion has an outcome too."""
    has_checks = any(node.op in ("Assert", "CheckNumerics") for node in case.walk())
    return [] if has_checks or not is_model(case) else ["the model returns no value and changes no variable"]


def _by_output(texts: dict[str, str]) -> Iterator[str]:
    """Outputs of which the same is to be said share a sentence."""
    distinct = list(dict.fromkeys(texts.values()))
    for text in distinct[:_MOST_NAMED]:
        yield f"{abridged([name for name in texts if texts[name] == text], _MOST_NAMED)} {text}"
    if rest := [name for name in texts if texts[name] in distinct[_MOST_NAMED:]]:
        yield f"the same is true of {abridged(rest, _MOST_NAMED)}"


def _notes(collection: Collection, examination: Examination, remarks: dict[str, str]) -> Iterator[str]:
    for each in collection.unjudged:
        if not each.may_be_serious:
            yield f"A minor difference was seen, but {each.reason}."
    yield from (f"The outputs differ by rounding: {each}." for each in _by_output(remarks))
    yield from examination.costs
    for cure in collection.partial_cures:
        yield f"With {' and '.join(cure)} off, the model's values still differ."


def without_users_nodes(finding: Finding) -> Finding:
    private = finding.private_case and without_origins(finding.private_case)
    return replace(finding, case=without_origins(finding.case), private_case=private)
