"""Other kernels as witnesses: the CPU's for a case on another device, and oneDNN's for XLA."""

from msgspec.structs import replace

from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.checks.outcomes import same_values
from grapfuzz.oracles.checks.values import values
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs


def by_device(runs: Runs, divergences: list[Divergence]) -> list[Divergence]:
    """The same divergences, with `device` for each wrong value that is right on one CPU."""
    if not (any(each.kind is Kind.WRONG_VALUE for each in divergences) and runs.case.devices - {"CPU:0"}):
        return divergences
    at_home = runs.at_home
    if at_home.optimized.death or any(call.error for call in at_home.optimized.calls):
        return divergences
    wrong_at_home = set()
    for each in values(at_home):
        if not isinstance(each, Divergence):
            return divergences
        wrong_at_home.add(each.node)
    return [
        replace(each, kind=Kind.DEVICE)
        if each.kind is Kind.WRONG_VALUE and each.node not in wrong_at_home
        else each
        for each in divergences
    ]


def kernels_disagree(runs: Runs) -> str:
    """How another kind of device differs from the CPU with the optimizer off: no fault of Grappler's."""
    if all(device.startswith("CPU") for device in runs.case.devices):
        return ""
    across = runs.at_home.against(runs.baseline)
    differences = (each for each in values(across) if isinstance(each, Divergence))
    wrong = next((each for each in differences if each.kind is Kind.WRONG_VALUE), None)
    return (
        f"with the optimizer off, the CPU gives {wrong.expected}, and the device {wrong.actual}"
        if wrong
        else ""
    )


def outvoted(runs: Runs, divergences: list[Divergence]) -> list[Divergence]:
    """The wrong values that are the baseline's: TensorFlow's other kernel for the op gives what XLA gives."""
    wrong, settings = [each for each in divergences if each.kind is Kind.WRONG_VALUE], runs.case.settings
    if not (wrong and runs.optimizer.liberties.own_kernels and runs.lab.target.has_onednn):
        return []
    other = runs.aside(replace(runs.case, settings=replace(settings, onednn=not settings.onednn)))
    if any(call.error for call in other.baseline.calls) or not other.baseline.calls:
        return []
    if all(map(same_values, other.baseline.calls, runs.baseline.calls)):
        return []
    seen = list(values(other.against(runs.optimized)))
    if not all(isinstance(each, Divergence) for each in seen):
        return []
    still = {each.node for each in seen if isinstance(each, Divergence)}
    return [each for each in wrong if not each.message and each.node not in still]
