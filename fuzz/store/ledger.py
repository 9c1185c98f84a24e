"""The findings of one command: what it saw and how often, kept in step with the folder."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from grapfuzz.finding import Finding, Profile
from grapfuzz.known import Known, labelled
from grapfuzz.store.folder import Folder

_MOST_PROFILES = 12
_EXAMPLE = "case script after rewritten expected actual log signal hits tries memory cure workaround version"


class Ledger:
    def __init__(self, folder: Folder, known: Known, version: str, *, fresh: bool = False) -> None:
        self._folder, self._known, self._version = folder, known, version
        stored = [] if fresh else folder.findings()
        # By signature, all that need no triage. One that was fixed and is back needs it again.
        # What an earlier command's --base-target showed says nothing about this one's.
        self.named = {
            each.signature: replace(labelled(each, known), inherited=False)
            for each in stored
            if not each.fixed
        }
        self.sightings: Counter[str] = Counter()
        self._unsaved: Counter[str] = Counter()

    def profiles(self) -> tuple[Profile, ...]:
        return tuple(profile for finding in self.named.values() for profile in finding.profiles)

    def seen(self) -> list[Finding]:
        """What this command saw, worst first, with its own counts."""
        findings = (
            replace(self.named[signature], count=count) for signature, count in self.sightings.items()
        )
        return sorted(findings, key=lambda finding: (finding.kind.rank, finding.id))

    def add(self, finding: Finding) -> Finding:
        """It is on disk when this returns."""
        finding = labelled(finding, self._known)

        def merge(stored: Finding) -> Finding:
            # A bug that comes back after its fix is news, whatever the lists say.
            better = finding if stored.fixed or finding.case.size < stored.case.size else stored
            return replace(
                with_example_of(better, self._sighted(finding, 1, stored)),
                known=finding.known and not stored.fixed,
                fixed=False,
            )

        self.named[finding.signature] = self._folder.update_finding(finding, merge)
        self.sightings[finding.signature] += 1
        return self.named[finding.signature]

    def count(self, signature: str, times: int = 1) -> None:
        if signature in self.named:
            self.sightings[signature] += times
            self._unsaved[signature] += times

    def learn(self, profile: Profile) -> None:
        """Another look of a bug that has a name, so that the next one like it is recognized at once."""
        if finding := self.named.get(profile.signature):
            self.named[profile.signature] = replace(finding, profiles=united(finding.profiles, (profile,)))
            self.count(profile.signature)

    def mark_fixed(self, finding: Finding) -> None:
        self._folder.update_finding(
            finding,
            lambda stored: replace(stored, fixed=True, releases=stored.releases | {self._version: "absent"}),
        )
        self.named.pop(finding.signature, None)
        # Another job may have taken something for it meanwhile, by its looks.
        del self.sightings[finding.signature], self._unsaved[finding.signature]

    def save(self) -> None:
        while self._unsaved:
            signature, times = self._unsaved.popitem()
            finding = self.named[signature]
            self._folder.update_finding(finding, partial(self._sighted, finding, times))

    def _sighted(self, ours: Finding, times: int, stored: Finding) -> Finding:
        return replace(
            stored,
            count=stored.count + times,
            last_seen=datetime.now(UTC),
            releases=stored.releases | ours.releases | {self._version: "shows"},
            profiles=united(stored.profiles, ours.profiles),
            known=ours.known,
            upstream=ours.upstream,
            cause=ours.cause,
            inherited=ours.inherited,
        )


def united(first: tuple[Profile, ...], second: tuple[Profile, ...]) -> tuple[Profile, ...]:
    return tuple(dict.fromkeys((*first, *second)))[:_MOST_PROFILES]


def with_example_of(better: Finding, finding: Finding) -> Finding:
    """The finding with another's case, and with all that describes that case."""
    return replace(finding, **{name: getattr(better, name) for name in _EXAMPLE.split()})
