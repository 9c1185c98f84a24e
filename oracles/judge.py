"""Put a case before all the oracles."""

import importlib
import pkgutil
from dataclasses import dataclass

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles import checks
from grapfuzz.oracles.checks.deaths import deaths
from grapfuzz.oracles.checks.devices import by_device, kernels_disagree, outvoted
from grapfuzz.oracles.checks.outcomes import is_meant, summary
from grapfuzz.oracles.checks.refusals import refusal
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs

for _module in pkgutil.iter_modules(checks.__path__, f"{checks.__name__}."):
    importlib.import_module(_module.name)
# In an order that does not depend on who imported what.
ORACLES = dict(sorted(checks.KINDS.items(), key=lambda each: (each[0].__module__, each[0].__name__)))
# A result on the untaken side of a Switch comes back as an empty vector of floats.
_MISTYPED = "a result is dead, or not of its declared type"
_OUT_OF_CONTRACT = "an op's shape function refuses what its kernel has run on"


@dataclass(frozen=True)
class Judgement:
    # Worst first.
    divergences: tuple[Divergence, ...] = ()
    invalid: str = ""
    # XLA clearly declined to compile it, so nothing was compared. It counts as invalid too.
    refused: str = ""
    # A bug of TensorFlow's that shows with the optimizer off.
    kernel_bug: str = ""
    # Why each difference that could not be judged could not.
    unknown: tuple[Unknown, ...] = ()

    @property
    def is_void(self) -> bool:
        """Whether the oracles were not asked, so that no divergence does not mean agreement."""
        return bool(self.kernel_bug or self.refused) or self.invalid in (_MISTYPED, _OUT_OF_CONTRACT)


def judge(runs: Runs, *kinds: Kind) -> Judgement:
    """Naming `kinds` spares the oracles that cannot give any of them."""
    baseline, invalid, wanted = runs.baseline, invalidity(runs), set(kinds or Kind)
    if not baseline.calls or invalid == _MISTYPED:
        crashed = baseline.death is not None and baseline.death.cause == "crash"
        return Judgement(invalid=invalid, kernel_bug=invalid if crashed else "")
    if runs.optimized.rejected:
        doubt = Unknown("TensorFlow refuses the graph on the optimized side alone")
        return Judgement(invalid=runs.optimized.rejected, unknown=(doubt,))
    if refused := refusal(runs):
        return Judgement(invalid=invalid or refused, refused=refused)
    if runs.optimized.death:
        seen = [] if dies_rightly(runs) else list(deaths(runs))
    else:
        seen = [each for oracle, given in ORACLES.items() if wanted & set(given) for each in oracle(runs)]
    divergences = [each for each in seen if isinstance(each, Divergence)]
    if divergences and not runs.optimized.death and _breaks_a_contract(runs):
        return Judgement(invalid=_OUT_OF_CONTRACT)
    # The device's own kernels are the same on every side, so they are asked once unless there is news.
    is_due = not (runs.optimized.death or (runs.same_baseline and not seen))
    if is_due and wanted & {Kind.WRONG_VALUE, Kind.DEVICE} and (kernel_bug := kernels_disagree(runs)):
        return Judgement(invalid=invalid, kernel_bug=kernel_bug)
    if baselines := outvoted(runs, divergences):
        divergences = [each for each in divergences if each not in baselines]
        kernel_bug = f"one kernel gives {baselines[0].expected}, and another and XLA {baselines[0].actual}"
        if not divergences:
            return Judgement(invalid=invalid, kernel_bug=kernel_bug)
    return Judgement(
        tuple(sorted(by_device(runs, divergences), key=lambda each: each.kind.rank)),
        invalid,
        unknown=tuple(dict.fromkeys(each for each in seen if isinstance(each, Unknown))),
    )


def dies_rightly(runs: Runs) -> bool:
    """Without its error, an invalid generated case may loop or allocate for ever. It may never crash."""
    death = runs.optimized.death
    return death is not None and death.cause != "crash" and not runs.is_users and bool(invalidity(runs))


def _breaks_a_contract(runs: Runs) -> bool:
    """A kernel may run on shapes that its op forbids. Then another kernel owes no result, or another one."""
    is_undeclared = any(each.shape is None for node in runs.case.graph.nodes for each in node.outputs)
    if runs.is_users or not (runs.optimizer.liberties.own_kernels and is_undeclared):
        return False
    return runs.inferred is None


def invalidity(runs: Runs) -> str:
    """How the baseline failed, other than by an assertion or at the end of a dataset."""
    baseline = runs.baseline
    if baseline.death:
        return f"the baseline ends in a {baseline.death.cause} {baseline.death.signal}".strip()
    if not baseline.calls:
        return baseline.rejected or "the schedule makes no call"
    types = runs.case.graph.types()
    for call in baseline.calls:
        for ref, output in zip(runs.case.graph.results, call.outputs, strict=False):
            if not types[ref].admits(output.shape) or types[ref].dtype not in (output.dtype.name, "string"):
                return _MISTYPED
    errors = (call.error for call in baseline.calls if call.error)
    return next((summary(each) for each in errors if not is_meant(each)), "")
