"""Failures for which no optimizer is to blame, and what may help with each."""

from grapfuzz.checking.explain import explain, explain_error
from grapfuzz.checking.trial import DECLINES
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.diagnose.conclusions import Compared, FailsAnyway
from grapfuzz.diagnose.outcome import Outcome
from grapfuzz.diagnose.search import guilty_optimizer
from grapfuzz.diagnose.subject import Subject
from grapfuzz.diagnose.switches import AS_WRITTEN, BASELINE
from grapfuzz.diagnose.symptoms import Symptom, gets_further
from grapfuzz.diagnose.trials import Trials
from grapfuzz.oracles.checks.refusals import is_refusal
from grapfuzz.oracles.lab import Call, Observation

_IGNORED = (
    "The program is invalid, yet under XLA it returns a value: XLA may ignore assertions and bad indices."
)
_REFUSED = (
    "XLA declines to compile the function, which it is allowed to do: "
    "change what XLA's message names, or pass jit_compile=False"
)
_TOO_SLOW = "If the script is only slow, raise --timeout, or pass it arguments that make it shorter."


def fails_anyway(subject: Subject, trials: Trials) -> FailsAnyway | None:
    """None if no baseline has failed, or if all have and the script gets further as written."""
    baselines = trials.made(BASELINE)
    failed = next((each for each in baselines if not each.succeeded), None)
    if failed is None:
        return None
    outcomes = (trials.outcome(AS_WRITTEN, index) for index in range(subject.runs))
    written = next((each for each in outcomes if not gets_further(each, failed)), None)
    if written is None and not any(each.succeeded for each in baselines):
        return None
    return FailsAnyway(
        failed, written or trials.outcome(AS_WRITTEN), tuple(_advice(subject, failed, trials.draw))
    )


def as_xla_may(subject: Subject, symptom: Symptom) -> FailsAnyway | Compared | None:
    """If the symptom is one of the two changes to a program's ending that XLA is allowed."""
    baseline, written = symptom.trials.outcome(BASELINE), symptom.outcome
    is_refused = written.journal.asks_to_compile and written.error and is_refusal(written.error, XLA)
    if not (symptom.is_lost or is_refused) or guilty_optimizer(symptom) is not XLA:
        return None
    if symptom.is_lost:
        return FailsAnyway(baseline, written, (_IGNORED,))
    # The examination knows the user's own node and line.
    seen = subject.examined([symptom.call], symptom.trials.draw, symptom.call) if symptom.call else []
    places = (each.doubt for each in seen if each.doubt.startswith(DECLINES))
    return Compared(baseline, written, reasons=(*places, _REFUSED), symptom=symptom)


def _advice(subject: Subject, failed: Outcome, draw: int) -> list[str]:
    """It also captures the graph that fails, for `reduce`."""
    error, call, death = failed.error, failed.last_call, failed.death
    case = subject.captured([call], draw, fatal=call)[0].case if call else None
    if failed.hangs:
        return [_TOO_SLOW]
    lacks_memory = (error and error.code == "ResourceExhausted") or (death and death.cause == "memory")
    if lacks_memory and isinstance(case, Case):
        return explain(subject.lab, case, Observation((Call(0, error=error),), death))
    return explain_error(error) if error else []
