"""What a job does so that the catalogue's bugs cost it next to nothing."""

import functools
import random
from collections import Counter
from collections.abc import Iterable

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.target import missing_from
from grapfuzz.engines.reach import Sighting
from grapfuzz.findings.catalogue import Entry, entry_of
from grapfuzz.findings.facts import Facts
from grapfuzz.findings.shipped_cases import write_ups
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.signs import HANG, Sign, first_look
from grapfuzz.triage.experiment import Experiment, may_race
from grapfuzz.triage.recognizing import Match, settled
from grapfuzz.triage.sorting import Context

# A bug is avoided once it has come back, if it strikes in this share of the cases that have its trigger.
# A trigger that is mostly harmless also covers much of its rewrite that is still worth testing.
_AVOIDED_SHARE = 0.3
# Of the cases with such a trigger, these run all the same, so that the share stays true.
_LET_THROUGH = 0.1


class KnownBugs:
    def __init__(self, lab: Lab, rng: random.Random) -> None:
        self._lab, self._rng = lab, rng
        # Since each entry was first seen: the cases that ran with its trigger, and those in which it struck.
        self._exposed, self._struck = Counter[Entry](), Counter[Entry]()
        self.stands_in = functools.cache(self._stands_in)

    def short_cut(
        self, runs: Runs, signs: list[Sign], context: Context
    ) -> tuple[list[Sighting], Runs | None]:
        """The known bugs behind these signs, at one run each, and what is left to judge without them."""

        def may_be(match: Match) -> bool:
            harm = Kind.ERROR if match.sign and match.sign.is_fatal else match.entry.kind
            return context.accounts_for(match.entry.cause, harm)

        sightings, rest = list[Sighting](), runs.tightened()
        while signs and (found := settled(rest, signs, may_be)):
            sightings.append(Sighting(found[0].entry.cause, found[0].site))
            if found[1] is None:
                return sightings, None
            rest, signs = found[1], first_look(found[1])
        if sightings:
            return sightings, rest
        # The first run was cut short. What no known bug explains gets all the time that a hang is owed.
        return [], runs.again() if HANG in signs else runs

    def avoids(self, case: Case) -> Sighting | None:
        """A bug that keeps coming back, and would most likely strike in this new case too."""
        facts = Facts(case)
        clauses = ((entry, clause) for entry in self._struck for clause in entry.bug.trigger)
        present = {entry: site for entry, clause in clauses for site in facts.sites(clause)}
        for entry, site in present.items():
            is_likely = self._struck[entry] > max(self._exposed[entry] * _AVOIDED_SHARE, 1)
            if is_likely and self._rng.random() > _LET_THROUGH:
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
