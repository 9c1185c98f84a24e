"""What a job does so that the catalogue's bugs cost it next to nothing."""

import functools
import random
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.corpus.target import missing_from
from grapfuzz.engines.reach import Sighting
from grapfuzz.findings.catalogue import Entry, entry_of
from grapfuzz.findings.cause import DEVICE, EMPTY, PRESERVED
from grapfuzz.findings.facts import Facts
from grapfuzz.findings.shipped_cases import write_ups
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.signs import Sign, first_look
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.experiment import Experiment, may_race
from grapfuzz.triage.log import note
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.recognizing import Match, settled
from grapfuzz.triage.sorting import Context, Sorted, sort_out

# A bug is avoided once it has come back, if it strikes in this share of the cases that have its hallmark.
# A hallmark that is mostly harmless also covers much of its rewrite that is still worth testing.
_AVOIDED_SHARE = 0.2
# Of the cases with such a hallmark, these run all the same, so that the share stays true.
_LET_THROUGH = 0.1
# With one of these the same rewrite may have another bug, so the case is worth its run.
_RARE = frozenset((PRESERVED, EMPTY, DEVICE))


class KnownBugs:
    def __init__(self, lab: Lab, rng: random.Random) -> None:
        self._lab, self._rng = lab, rng
        # Since each entry was first seen: the cases that ran with its hallmark, and those in which it struck.
        self._exposed, self._struck = Counter[Entry](), Counter[Entry]()
        # How many cases the short cut has settled.
        self.uses = 0
        self.stands_in = functools.cache(self._stands_in)

    def short_cut(
        self, runs: Runs, signs: list[Sign], context: Context
    ) -> tuple[list[Sighting], Runs | None]:
        """The known bugs behind these signs, at one run each, and what is left to judge without them."""

        def may_be(match: Match) -> bool:
            harm = Kind.WRONG_VALUE if match.sign and match.sign.may_be_serious else match.entry.kind
            # An op's lowering is tried at the site itself, and few bugs hang, so a trigger is enough there.
            is_likely = (
                match.is_hallmark or match.entry.cause.guilty == LOWERING or match.entry.kind is Kind.HANG
            )
            return is_likely and not match.has_a_rival and context.accounts_for(match.entry.cause, harm)

        sightings = list[Sighting]()
        rest: Runs | None = runs.tightened()
        while rest and signs and (found := settled(rest, signs, may_be)):
            match, rest = found
            sightings.append(Sighting(match.entry.cause, match.site, match.entry.kind))
            signs = first_look(rest) if rest else []
        self.uses += bool(sightings)
        return sightings, rest if sightings else runs

    def avoids(self, case: Case) -> Sighting | None:
        """A bug that keeps coming back, and would most likely strike in this new case too."""
        facts = Facts(case)
        clauses = ((entry, clause) for entry in self._struck for clause in entry.bug.hallmarks)
        present = {entry: site for entry, clause in clauses for site in facts.sites(clause)}
        for entry, site in present.items():
            is_likely = self._struck[entry] > max(self._exposed[entry] * _AVOIDED_SHARE, 1)
            is_more = any(facts.holds(site, f"near: {each}") for each in _RARE - {*entry.cause.circumstances})
            if is_likely and not is_more and self._rng.random() > _LET_THROUGH:
                return Sighting(entry.cause, site)
        self._exposed.update(present.keys())
        return None

    def learn(self, sightings: Iterable[Sighting]) -> None:
        """Of a case that `avoids` has let pass."""
        self._struck.update({entry for each in sightings if (entry := entry_of(each.cause.signature))})

    def _stands_in(self, entry: Entry) -> bool:
        """Whether its write-up holds for this TensorFlow. On a release that it lacks, its case says."""
        if entry.bug.name not in write_ups():
            return False
        if self._lab.target.version in entry.bug.releases:
            return True
        harm = Experiment.for_harm(entry.kind, is_by_chance=may_race(case := entry.case(), entry.kind))
        return not missing_from(self._lab.target, case) and harm.shows(Runs(self._lab, case)) is True


def audit(
    runs: Runs, known: list[Sighting], rest: Sorted, context: Context, budget: Budget
) -> tuple[Literal["right", "wrong", "unconfirmed"] | Unknown, Sorted]:
    """Whether the full experiments find the causes that the short cut has found; and what they find."""
    claimed = {each.cause for each in known}
    expected = claimed | {each.cause for each in rest.suspects}
    full = sort_out(runs, judge(runs).divergences, context)
    if full.unjudged:
        return Unknown(full.unjudged[0].reason), full
    causes = {each.cause for each in full.suspects if each.cause in expected}
    # Experiments on a large case may give a name that its reduction corrects.
    for suspect in (each for each in full.suspects if each.cause not in expected):
        bug = triage(runs.lab, suspect, context, budget, hunting=True).bug
        causes.add(bug.cause if bug else suspect.cause)
    said, found = (sorted(each.signature for each in side if each) for side in (claimed, causes))
    note(runs, f"the short cut gave {said}, and the full experiments {found}")
    return "wrong" if causes - expected else "unconfirmed" if claimed - causes else "right", full
