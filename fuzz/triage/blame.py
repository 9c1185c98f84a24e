"""Which passes are behind a divergence, found by switching them off."""

from dataclasses import dataclass

from grapfuzz.corpus import passes
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.symptom import Symptom

# These mostly bring nodes together, or clear them away, so that another pass's rewrite matches or shows.
ENABLERS = (
    "model_pruner",
    "function_optimizer",
    "common_subgraph_elimination",
    "shape_optimizer",
    "dependency_optimizer",
)


@dataclass(frozen=True)
class Blame:
    # Smallest sets of passes whose absence cures it, the likeliest first. Nearly always one pass each.
    cures: tuple[tuple[str, ...], ...]

    @property
    def cure(self) -> tuple[str, ...]:
        return self.cures[0]

    @property
    def guilty(self) -> str:
        return self.cure[0]


def blame(runs: Runs, symptom: Symptom, node: str = "") -> Blame | None:
    """None if it stays with every pass off, and so is not Grappler's."""

    def is_cured_without(names: list[str]) -> bool:
        return is_cure(runs, symptom, names, node)

    def needed_among(names: list[str]) -> list[str]:
        """By halving, given that it is cured without them all: each run that still fails may crash."""
        if len(names) < 2:
            return names
        halves = names[: len(names) // 2], names[len(names) // 2 :]
        return [name for half in halves if is_cured_without(half) for name in needed_among(half)]

    active = passes.active(runs.case, runs.lab.target)
    if not is_cured_without(active):
        return None
    needed = needed_among(active)
    if needed:
        return Blame(tuple((name,) for name in _likeliest_first(runs, needed)))
    # Several passes can each do the damage.
    cure = active
    for name in active:
        fewer = [each for each in cure if each != name]
        cure = fewer if is_cured_without(fewer) else cure
    return Blame((tuple(sorted(cure, key=lambda name: name in ENABLERS)),)) if cure else None


def is_cure(runs: Runs, symptom: Symptom, names: list[str] | tuple[str, ...], node: str = "") -> bool:
    return symptom.shown_by(runs.without(names), node) is None


def _likeliest_first(runs: Runs, needed: list[str]) -> list[str]:
    """Of passes that are all needed, the last to rewrite went wrong, and the earlier ones set it up."""
    # The arithmetic optimizer's switch turns common subgraph elimination off as well.
    only_by_its_switch = "common_subgraph_elimination" in needed and not any(
        "ArithmeticOptimizer" in node.name for node in runs.graph
    )

    def doubt(name: str) -> tuple[bool, ...]:
        # Without a pass that merely passes the damage on, the damage takes another form.
        remains = len(needed) > 1 and any(
            each.kind.serious or each.kind is Kind.INVALID_GRAPH
            for each in judge(runs.without([name])).divergences
        )
        # A pass that complains of a malformed graph mostly got it so from an earlier one.
        complains = runs.optimized.pass_failure.startswith(name)
        return complains, remains, name == "arithmetic_optimizer" and only_by_its_switch, name in ENABLERS

    return sorted(needed, key=lambda name: (*doubt(name), -needed.index(name)))
