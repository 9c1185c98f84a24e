"""What an experiment looks for. One fault gives a wrong value here, and an error or a crash there."""

from dataclasses import dataclass

from grapfuzz.corpus.answers import Answer, Unknown
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.cause import IMPLIED
from grapfuzz.oracles.checks.outcomes import same_values, summary
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Call, Observation
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.symptom import anew, wording


@dataclass(frozen=True)
class Harm:
    """All kinds of divergence that one cause may give."""

    kinds: tuple[Kind, ...]
    # How many runs must stay free of it: more than one for a race.
    tries: int = 1

    @staticmethod
    def of(kind: Kind, tries: int = 1) -> "Harm":
        return Harm(tuple(each for each in Kind if IMPLIED.get(each) == IMPLIED.get(kind)), tries)

    def serious(self) -> "Harm":
        return Harm(tuple(each for each in self.kinds if each.serious), self.tries)

    def seen_in(self, runs: Runs) -> Divergence | Unknown | None:
        """The worst divergence of these kinds."""
        doubt = None
        for attempt in range(self.tries):
            runs = anew(runs, self.kinds[0]) if attempt else runs
            judgement = judge(runs, *self.kinds)
            if found := [each for each in judgement.divergences if each.kind in self.kinds]:
                return found[0]
            if judgement.unknown:
                doubt = judgement.unknown[0]
            elif judgement.is_void or not (runs.baseline.calls and runs.optimized.calls):
                doubt = Unknown("an experiment on it gave nothing to compare")
        return doubt

    def shows(self, runs: Runs) -> Answer:
        seen = self.seen_in(runs)
        return seen if isinstance(seen, Unknown) else seen is not None


def same_outcome(one: Observation, other: Observation) -> bool:
    """Bit for bit, and with the same complaints. Memory is not compared."""

    def ending(seen: Observation) -> tuple[object, ...]:
        death = seen.death and (seen.death.cause, seen.death.signal)
        return death, bool(seen.rejected), wording(seen.pass_failure), len(seen.calls)

    return ending(one) == ending(other) and all(map(_same_call, one.calls, other.calls))


def _same_call(one: Call, other: Call) -> bool:
    if one.error or other.error:
        return bool(
            one.error and other.error and wording(summary(one.error)) == wording(summary(other.error))
        )
    return same_values(one, other)
