"""A program that fails without the optimizer: whether the failure is its own, and what to tell the user."""

from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.checking.chance import pinned
from grapfuzz.checking.explain import explain
from grapfuzz.checking.limits import for_case
from grapfuzz.checking.locating import is_model, with_users_names
from grapfuzz.checking.provenance import Provenance
from grapfuzz.checking.trial import Trial
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import INEXACT, Case
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.words import abridged
from grapfuzz.oracles.checks.outcomes import is_assertion, is_meant, lacks_kernel, raiser, summary
from grapfuzz.oracles.lab import Lab, Observation
from grapfuzz.reports.wording import stack

_MOST_NAMED = 3
_DEATHS = {
    "crash": "TensorFlow crashes ({}).",
    "hang": "The program does not finish.",
    "memory": "The program needs more memory than this machine can spare.",
}


@dataclass(frozen=True)
class Failure:
    # How it fails, then what may help.
    lines: tuple[str, ...] = ()
    # Or else why the failure may not be the program's own.
    doubt: str = ""


def how_it_fails(baseline: Observation) -> str:
    """Nothing if it does not."""
    if baseline.death:
        return _DEATHS[baseline.death.cause].format(baseline.death.signal)
    errors = [call.error for call in baseline.calls if call.error]
    if len(errors) < len(baseline.calls):  # A case may end some of its calls in these ways on purpose.
        errors = [each for each in errors if not is_meant(each)]
    return summary(errors[0]) if errors else baseline.rejected.partition("\n")[0]


def failure_of(
    lab: Lab, case: Case, model: Case, trial: Trial, provenance: Provenance, elements: int
) -> Failure:
    """`case` is the `model`, or a dataset of it that fails within so many `elements`."""
    ours, how = trial.variant.case, with_users_names(how_it_fails(trial.baseline), trial.variant.case)
    if trial.variant.is_further:
        named, baseline = ours, trial.baseline
    else:  # Once more as the user wrote it, so that TensorFlow's message holds the user's names.
        named = replace(case, settings=ours.settings)
        baseline = lab.run(named, BASELINE, for_case(case))
    if not how_it_fails(baseline):
        if is_model(case) and pinned(case) != case:
            return Failure(doubt=f"it fails once its random numbers are fixed: {how}")
        named, baseline = ours, trial.baseline
    if doubt := doubt_about(replace(model, settings=ours.settings), baseline, provenance, elements):
        return Failure(doubt=f"{doubt}: {how}")
    lines = described(lab, named, baseline)
    lines = [with_users_names(line, ours) for line in lines] if named is ours else lines
    if trial.value_for_an_error:
        lines.append(f"The program is invalid, yet with the optimizer it returns {trial.value_for_an_error}.")
    return Failure(tuple(lines))


def doubt_about(model: Case, baseline: Observation, provenance: Provenance, elements: int = 0) -> str:
    if guessed := _wrongly_guessed(model, baseline, provenance.made_up):
        return (
            "the model rejects all the values that grapfuzz made up for "
            f"{abridged(guessed, _MOST_NAMED)}, so pass --feeds"
        )
    fails = provenance.fails_natively(model, elements) if provenance.fails_natively else True
    if isinstance(fails, Unknown):
        return f"grapfuzz's copy of it fails, and {fails.reason}"
    return (
        ""
        if fails
        else "TensorFlow runs the model, but grapfuzz's copy of it fails, which is a bug in grapfuzz"
    )


def described(lab: Lab, case: Case, baseline: Observation) -> list[str]:
    raisers = (raiser(case, call.error)[0] for call in baseline.calls if call.error)
    where = [f"The node that raises is {name!r}." for name in raisers if name][:1]
    if baseline.death and baseline.death.stack:
        where.append(f"The native stack: {stack(baseline.death.stack)}")
    return [how_it_fails(baseline), *where, *explain(lab, case, baseline)]


def _wrongly_guessed(model: Case, baseline: Observation, made_up: frozenset[str]) -> list[str]:
    """The made-up inputs of which the failing op may have asked more than a signature tells."""
    error = next((call.error for call in baseline.calls if call.error), None)
    if (
        not made_up
        or error is None
        or error.code not in ("InvalidArgument", "OutOfRange")
        or lacks_kernel(error)
    ):
        return []
    owner = raiser(model, error)[1]
    before = model.graph.ancestors([owner]) if owner else made_up
    inputs = (node for node in model.graph.parameters() if node.name in made_up and node.name in before)
    checks_values = is_assertion(error) or "Tensor had" in error.message
    return [
        repr(node.name)
        for node in inputs
        if checks_values or not (node.outputs[0].dtype in INEXACT and node.outputs[0].is_fixed)
    ]
