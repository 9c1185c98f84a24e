"""What the coordinator of a comparison knows beside its findings: what has changed, and what was fixed."""

from dataclasses import dataclass, field

from grapfuzz.campaign.messages import Harvest
from grapfuzz.compare.changes import Change, Groups
from grapfuzz.findings.catalogue import Entry
from grapfuzz.findings.finding import Finding
from grapfuzz.reports.account import Compared


@dataclass
class Comparison:
    base: str
    target: str
    # For each function that the diff has changed and that has code of its own, whether a case has reached it.
    functions: dict[str, bool]
    # Those that have none.
    unmapped: tuple[str, ...]
    # The stored cases that there are to run, and those that have run.
    stored: int
    replayed: int = 0
    listed: int = 0
    changed: int = 0
    unnamed_regressions: int = 0
    fixes: list[Finding] = field(default_factory=list)
    _groups: Groups = field(default_factory=Groups)
    # Entries that seem fixed and wait for a job, and the number of those that jobs have taken up.
    _cured: list[Entry] = field(default_factory=list)
    confirming: int = 0

    def add(self, harvest: Harvest) -> None:
        self.listed += harvest.listed
        self.changed += harvest.changed
        self.unnamed_regressions += harvest.unnamed_regressions
        self.functions |= dict.fromkeys(harvest.functions & self.functions.keys(), True)
        self._cured = sorted((*self._cured, *harvest.cured), key=lambda each: each.kind.rank)
        for change in harvest.harmless:
            self._groups.add(change)
        for example, rewrite in harvest.traced:
            self._groups.name(example, rewrite)

    def add_fix(self, finding: Finding) -> bool:
        """Whether it is news. A catalogue's entry may be a stored finding too."""
        is_news = all(each.id != finding.id for each in self.fixes)
        self.fixes += [finding] if is_news else []
        return is_news

    def take_cured(self) -> Entry | None:
        self.confirming += bool(self._cured)
        return self._cured.pop(0) if self._cured else None

    def take_untraced(self) -> Change | None:
        return self._groups.take_untraced()

    def record(self) -> Compared:
        return Compared(
            base=self.base,
            target=self.target,
            stored=self.stored,
            replayed=self.replayed,
            listed=self.listed,
            changed=self.changed,
            groups=tuple(self._groups.by_rewrite()),
            fixes={each.id: each.title for each in self.fixes},
            unconfirmed_fixes=len(self._cured) + self.confirming,
            unreached=tuple(sorted(name for name, is_reached in self.functions.items() if not is_reached)),
            unmapped=self.unmapped,
        )
