"""From runs of a script to a conclusion, top to bottom: look for a symptom, examine calls, find the cure.

The baseline is a run with every optimizer off. A different ending or different printed lines count only if
they show in `--runs` runs as written and in none of as many baselines. One more run saves calls as cases,
which are judged as `check` judges them. A finding's pass must cure the script. If there is no finding, the
passes are bisected, and then that pass's rewrites. If only the main switch helps, the pass is given as
`meta_optimizer`, or as `lowering` for XLA. Last, the script runs with the workaround, and with oneDNN off.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from msgspec import structs

from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.diagnose import doubts
from grapfuzz.diagnose.blameless import as_xla_may, fails_anyway
from grapfuzz.diagnose.captured import Examined
from grapfuzz.diagnose.conclusions import Blamed, Compared, Conclusion
from grapfuzz.diagnose.outcome import Outcome
from grapfuzz.diagnose.printed import Reference
from grapfuzz.diagnose.remedy import remedy
from grapfuzz.diagnose.results import gaps
from grapfuzz.diagnose.search import Cure, bisected, guilty_optimizer, guilty_rewrite, narrowed
from grapfuzz.diagnose.subject import Subject
from grapfuzz.diagnose.switches import AS_WRITTEN, BASELINE, Switches
from grapfuzz.diagnose.symptoms import Symptom, confirmed, in_results, seen_once, visible
from grapfuzz.diagnose.trials import Trials
from grapfuzz.findings.finding import Finding


def diagnose(subject: Subject) -> Conclusion:
    baseline = subject.trials.outcome(BASELINE)
    if baseline.succeeded and not (baseline.journal.has_graphs or baseline.has_forks):
        reasons = tuple(doubts.out_of_reach(baseline)) or (
            "the script runs no graph, so there is nothing to compare",
        )
        return Compared(baseline, baseline, reasons=reasons)
    draws = []
    for trials in _distinct_draws(subject):
        test = visible(trials)
        if test(trials.outcome(AS_WRITTEN)) and (symptom := confirmed(trials, test, subject.runs)):
            return as_xla_may(subject, symptom) or _explained(subject, symptom)
        if failing := fails_anyway(subject, trials):
            return failing
        draws.append(trials)
    return _looked_into(subject, max(draws, key=_size_of_the_first_sign))


def _distinct_draws(subject: Subject) -> Iterator[Trials]:
    """Each run as written gets other random numbers, and needs a baseline of its own if they matter."""
    yield subject.trials
    first = subject.trials.outcome(AS_WRITTEN)
    for trials in map(subject.trials.of_draw, range(1, subject.runs)):
        if not _is_alike(first, trials.outcome(AS_WRITTEN)):
            yield trials


def _explained(subject: Subject, symptom: Symptom) -> Conclusion:
    """The script visibly goes wrong with the optimizer alone."""
    trials, written = symptom.trials, symptom.outcome
    baseline = trials.outcome(BASELINE)
    calls = [symptom.call] if symptom.call else doubts.doubtful(baseline, written, is_visible=True)
    seen = subject.examined(
        calls, trials.draw, written.last_call, doubts.unsuspected(baseline, written, calls)
    )
    # Another value may be legal, or come of a minor bug. A death, or an error inside a graph, is neither.
    is_fatal = bool(written.death or written.last_call)
    explaining = _keeping(seen, lambda each: each.is_serious if is_fatal else _changes_results(each))
    if (cures := _cures(explaining)) and symptom.is_cured_by(_all_of(cures), surely=True):
        reasons = doubts.reasons(baseline, written, seen, steady_lines=1)
        explaining = explaining if written.succeeded else list(map(_as_fatal, explaining))
        return replace(_blamed(subject, symptom, explaining), reasons=tuple(reasons))
    may_be_a_timing = written.has_all_results and symptom.difference.kind is Kind.WRONG_VALUE
    is_unseen = not (may_be_a_timing or any(gaps(baseline, written)))
    # Runs cannot blame a dataset that is only suspected, as a rewrite may rightly change a shuffled order.
    is_doubtful = any(
        each.doubt and (each.call.runtime != "iterator" or each.call == symptom.call) for each in seen
    )
    if is_fatal or is_unseen or (is_doubtful and _is_plain(symptom)):
        return _traced(subject, symptom, seen)
    return _judged(subject, trials, written, seen, symptom)


def _as_fatal(seen: Examined) -> Examined:
    """However small its error, a bug of which the script fails is serious."""
    harmful = (
        each
        if each.is_serious
        else structs.replace(
            each, where=structs.replace(each.where, harm="a script that fails", kind=Kind.WRONG_VALUE)
        )
        for each in seen.findings
    )
    return replace(seen, findings=tuple(harmful))


def _looked_into(subject: Subject, trials: Trials) -> Conclusion:
    """Nothing that the user sees is different, but what the graphs return may be."""
    baseline, written = trials.outcome(BASELINE), trials.outcome(AS_WRITTEN)
    calls = doubts.doubtful(baseline, written)
    seen = subject.examined(calls, trials.draw, others=doubts.unsuspected(baseline, written, calls))
    first = doubts.sudden(baseline, written)
    if first and any(each.call == first.call and each.doubt and not each.findings for each in seen):
        symptom = confirmed(trials, in_results(baseline, first), subject.runs, first.call)
        if symptom and _is_plain(symptom):
            return _traced(subject, symptom, seen)
    return _judged(subject, trials, written, seen)


def _judged(
    subject: Subject, trials: Trials, written: Outcome, seen: list[Examined], symptom: Symptom | None = None
) -> Blamed | Compared:
    """By what the oracles say of its calls. None of their findings explains the `symptom`."""
    baseline = trials.outcome(BASELINE)
    steady_lines = Reference([each.printed for each in trials.made(BASELINE)]).steady_lines
    reasons = tuple(doubts.reasons(baseline, written, seen, steady_lines))
    if symptom and not any(gaps(baseline, written)):
        reasons += (
            "the script behaves differently although every graph returns "
            "the same results; perhaps it depends on their timing",
        )
    # A minor finding must not draw the eye from what could not be judged.
    harmful = _keeping(seen, lambda each: each.is_serious if reasons else _changes_results(each))
    guilty = [each.call for each in harmful if each.findings]
    if not guilty:
        return Compared(baseline, written, tuple(seen), reasons, symptom, steady_lines)
    first = next((each for each in gaps(baseline, written) if each.is_sign and each.call in guilty), None)
    blamed = _blamed(subject, seen_once(trials, first) if first else None, harmful)
    return replace(blamed, uncured=symptom, reasons=reasons)


def _blamed(subject: Subject, symptom: Symptom | None, seen: list[Examined]) -> Blamed:
    cures, journal = _cures(seen), subject.trials.outcome(AS_WRITTEN).journal
    runtimes = {each.call.runtime for each in seen if each.findings}
    return Blamed(symptom, cures, remedy(cures, runtimes, symptom, journal, subject.lab.target), tuple(seen))


def _traced(subject: Subject, symptom: Symptom, seen: list[Examined]) -> Conclusion:
    """No finding explains it, so the script itself is the experiment."""
    target, trials = subject.lab.target, symptom.trials
    found = bisected(symptom, guilty_optimizer(symptom), target.rewriter_fields | target.data_fields)
    if found is None:
        return fails_anyway(subject, trials) or _judged(subject, trials, symptom.outcome, seen)
    symptom, stubs = found[0], subject.lab.switches.stubs
    cure = narrowed(symptom, found[1], stubs)
    runtimes = {symptom.call.runtime} if symptom.call else set()
    lines = remedy([cure], runtimes, symptom, symptom.outcome.journal, target)
    unexplained = tuple(_keeping(seen, lambda _: False))
    return Blamed(symptom, (cure,), lines, unexplained, guilty_rewrite(symptom, cure, stubs))


def _is_plain(symptom: Symptom) -> bool:
    """Whether runs of the script suffice for blame: neither rounding nor chance is a likely cause."""
    written = symptom.outcome
    if not doubts.sudden(symptom.trials.outcome(BASELINE), written):
        return False
    return not (written.journal.has_random_ops and guilty_optimizer(symptom).liberties.own_random)


def _is_alike(first: Outcome, other: Outcome) -> bool:
    return (
        (first.succeeded, len(first.results)) == (other.succeeded, len(other.results))
        and Reference([first.printed]).difference(other.printed) is None
        and not any(each.is_clear for each in gaps(first, other))
    )


def _size_of_the_first_sign(trials: Trials) -> float:
    found = gaps(trials.outcome(BASELINE), trials.outcome(AS_WRITTEN))
    return next((each.size for each in found if each.is_clear), 0)


def _changes_results(finding: Finding) -> bool:
    """TensorFlow goes on without a pass that fails."""
    return finding.kind is not Kind.INVALID_GRAPH


def _keeping(seen: Iterable[Examined], counts: Callable[[Finding], bool]) -> list[Examined]:
    """With only some of the findings."""
    return [replace(each, findings=tuple(one for one in each.findings if counts(one))) for each in seen]


def _cures(seen: Iterable[Examined]) -> tuple[Cure, ...]:
    """One for each optimizer that has a finding."""
    passes: dict[str, dict[str, None]] = {}
    for finding in (finding for each in seen for finding in each.findings):
        passes.setdefault(finding.optimizer, {}).update(dict.fromkeys(finding.cure))
    return tuple(Cure(OPTIMIZERS[name], tuple(off)) for name, off in passes.items())


def _all_of(cures: Iterable[Cure]) -> Switches:
    return Switches(off=frozenset(each for cure in cures for each in cure.switches.off))
