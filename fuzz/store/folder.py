"""The output folder: findings, corpus and progress. Two runs may share one.

grapfuzz.json          the format's version
findings/ID/           finding.json, and for people: case.json, repro.py, issue.md and its attachments
private/               not for sharing: the case of each finding that needs a user's own values
corpus/NAME.json       cases that reached something new, and those that a user added
suspects/DIGEST.json   divergences that wait for the outcome of their triage
kernel-bugs/           cases that go wrong with the optimizer off
inconclusive/          cases with a difference that could not be judged, each with the reason
progress.json          counts and coverage
last-run.json          what the last run did; after a merge, the last of each shard
damaged/TIME/          files that could not be read
shares/                what each recent command added to the counts, for merging
"""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import digest, dumps, read_case
from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.coverage.rewrites import Pair
from grapfuzz.findings.finding import Finding
from grapfuzz.reports.account import Account, Covered, Run, Totals
from grapfuzz.reports.issue import ATTACHMENTS, attachments, issue_text
from grapfuzz.store.contributions import CASES, SECONDS, Contributions
from grapfuzz.store.damage import Damage
from grapfuzz.store.files import Damaged, cannot_write, read_record, sweep, write, write_record
from grapfuzz.store.migration import migrate, read_finding, read_progress
from grapfuzz.store.progress import Progress, count_pairs
from grapfuzz.store.records import Card, Entry
from grapfuzz.triage.sorting import Suspect

FORMAT = 2
DEFAULT = Path("grapfuzz-out")
_MOST_KERNEL_BUGS, _MOST_INCONCLUSIVE = 20, 200
_MOST_SUSPECTS = 2000


class _Header(Struct):
    format: int


def check_place(path: Path) -> None:
    """Raise BadInput if no output folder can be there. It writes nothing."""
    if path.exists() and not path.is_dir():
        raise BadInput(f"{path}: it is a file, and the output needs a folder")
    with contextlib.suppress(Damaged):
        header = path / "grapfuzz.json"
        if header.exists() and (version := read_record(header, _Header).format) > FORMAT:
            raise BadInput(
                f"{path}: it has format {version}, and this grapfuzz reads {FORMAT}: upgrade grapfuzz"
            )


def home_of(finding: Finding, folder: Path) -> Path:
    return folder / "findings" / finding.id


class Folder:
    def __init__(self, path: Path, *, create: bool = True) -> None:
        self.path = path
        self._lock = FileLock(path / ".lock")
        self.damage = Damage(path)
        self.contributions = Contributions(path / "shares", self.damage)
        # By the name that it would get today, the file from which a suspect was read.
        self._suspect_files: dict[Path, Path] = {}
        header = path / "grapfuzz.json"
        if not (create or header.exists()):
            raise BadInput(f"{path}: it is not a grapfuzz output folder")
        check_place(path)
        if (stored := self.damage.record(header, _Header)) != _Header(FORMAT):
            # A folder that cannot be written can still be read as it is.
            with contextlib.suppress(*([Fault] if stored and not create else [])), self.locked():
                migrate(path, self.contributions)
                write_record(header, _Header(FORMAT))
        if create:
            parts = (
                path / name
                for name in ("corpus", "suspects", "kernel-bugs", "inconclusive", "shares", "private")
            )
            sweep((path, *parts, *path.glob("findings/*/")))
            self.contributions.trim()
            self.damage.trim()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """No other command changes a finding or a count meanwhile. The lock ends with its process."""
        try:
            held = self._lock.acquire()
        except OSError as error:
            raise cannot_write(self.path / ".lock", error) from None
        with held:
            yield

    def path_of(self, finding: Finding) -> Path:
        return home_of(finding, self.path)

    def findings(self) -> list[Finding]:
        """Worst first."""
        found = filter(None, map(self._finding_in, self.path.glob("findings/*/")))
        return sorted(found, key=lambda finding: (finding.kind.rank, finding.id))

    def finding_count(self) -> int:
        return sum(1 for _ in self.path.glob("findings/*/finding.json"))

    def update_finding(
        self, finding: Finding, merge: Callable[[Finding], Finding], *, credit: bool = True
    ) -> Finding:
        """Store a finding; or, if the folder has one of its name, what `merge` makes of that one."""
        home = self.path_of(finding)
        with self.locked():
            stored = self._finding_in(home)
            finding = finding if stored is None else merge(stored)
            if finding.private_case:
                write(private_file(home), dumps(finding.private_case), is_private=True)
                finding = msgspec.structs.replace(finding, private_case=None)
            elif stored and stored.needs_private_values and not finding.needs_private_values:
                private_file(home).unlink(missing_ok=True)
            is_whole = all((home / name).exists() for name in ("case.json", "repro.py", "issue.md"))
            if stored is None or _as_written_up(stored) != _as_written_up(finding) or not is_whole:
                write(home / "case.json", dumps(finding.case))
                write(home / "repro.py", finding.script)
                write(home / "issue.md", issue_text(finding))
                attached = attachments(finding)
                for name in ATTACHMENTS:
                    if name in attached:
                        write(home / name, attached[name], durable=False)
                    else:
                        (home / name).unlink(missing_ok=True)
            # Last, as a folder without it counts as not there.
            write_record(home / "finding.json", finding)
            if credit:
                self.contributions.credit(
                    {finding.signature: finding.count - (stored.count if stored else 0)}
                )
        return finding

    def corpus(self) -> Iterator[Entry]:
        """A full corpus takes a gigabyte, so keep `cards` and not these."""
        return (entry for _, entry in self.damage.records(self.path.glob("corpus/*.json"), Entry))

    def cards(self) -> list[Card]:
        stored, shared = self.damage.records(self.path.glob("corpus/*.json"), Entry), dict[Pair, Pair]()
        return [Card.of(entry, path.stem, shared) for path, entry in stored]

    def entry(self, name: str) -> Entry | None:
        """None if it is damaged, or has been pruned."""
        return self.damage.record(self.path_in_corpus(name), Entry)

    def entries(self, names: Iterable[str]) -> Iterator[Entry]:
        return filter(None, map(self.entry, names))

    def corpus_size(self) -> int:
        return sum(1 for _ in self.path.glob("corpus/*.json"))

    def path_in_corpus(self, name: str) -> Path:
        return self.path / "corpus" / f"{name}.json"

    def add_to_corpus(self, entry: Entry) -> None:
        write_record(self.path_in_corpus(entry.name), entry, durable=entry.is_users)

    def remove_from_corpus(self, entry: Entry | Card) -> None:
        self.path_in_corpus(entry.name).unlink(missing_ok=True)

    def progress(self) -> Progress:
        return self.damage.read(self.path / "progress.json", read_progress) or Progress()

    def update_progress(self, change: Callable[[Progress], Progress], *, credit: bool = True) -> None:
        with self.locked():
            before = self.progress()
            write_record(self.path / "progress.json", after := change(before))
            if credit:
                seconds = int(after.seconds) - int(before.seconds)
                self.contributions.credit({CASES: after.cases - before.cases, SECONDS: seconds})

    def last_runs(self) -> tuple[Run, ...]:
        return self.damage.record(self.path / "last-run.json", tuple[Run, ...]) or ()

    def record_runs(self, *runs: Run) -> None:
        write_record(self.path / "last-run.json", runs)

    def totals(self) -> Totals:
        progress = self.progress()
        covered = (
            Covered(name, each.version, len(each.blocks), count_pairs(progress.of(name).pairs))
            for name, each in sorted(progress.reached.items())
        )
        return Totals(self.finding_count(), progress.cases, progress.seconds, tuple(covered))

    def account(self) -> Account:
        """Ask for it last, so that it names what was found damaged on the way."""
        runs, totals = self.last_runs(), self.totals()
        damaged = self.damage.names(min((each.started for each in runs), default=None))
        return Account(runs, tuple(damaged), totals)

    def suspects(self) -> list[Suspect]:
        return list(self.each_suspect())

    def each_suspect(self) -> Iterator[Suspect]:
        for path, suspect in self.damage.records(self.path.glob("suspects/*.json"), Suspect):
            self._suspect_files[self._path_of_suspect(suspect)] = path
            yield suspect

    def add_suspects(self, suspects: Iterable[Suspect]) -> None:
        room = _MOST_SUSPECTS - sum(1 for _ in self.path.glob("suspects/*.json")) if suspects else 0
        for _, suspect in zip(range(room), suspects, strict=False):
            write_record(self._path_of_suspect(suspect), suspect, durable=False)

    def remove_suspect(self, suspect: Suspect) -> None:
        path = self._path_of_suspect(suspect)
        for each in (path, self._suspect_files.pop(path, path)):
            each.unlink(missing_ok=True)

    def kernel_bugs(self) -> Iterator[tuple[Case, str]]:
        return self._kept_aside("kernel-bugs")

    def keep_kernel_bug(self, case: Case, what: str) -> None:
        self._keep_aside("kernel-bugs", _MOST_KERNEL_BUGS, case, what)

    def inconclusive(self) -> Iterator[tuple[Case, str]]:
        return self._kept_aside("inconclusive")

    def keep_inconclusive(self, case: Case, why: str) -> None:
        self._keep_aside("inconclusive", _MOST_INCONCLUSIVE, case, why)

    def _finding_in(self, home: Path) -> Finding | None:
        """The case of one that is damaged joins the corpus, from which the next run finds it again."""
        was_there = (home / "finding.json").exists()
        finding = self.damage.read(home / "finding.json", read_finding)
        if was_there and finding is None and (case := self.damage.read(home / "case.json", _read_case)):
            self.add_to_corpus(Entry(case))
        return finding

    def _path_of_suspect(self, suspect: Suspect) -> Path:
        encoded = msgspec.json.encode(suspect, order="deterministic")
        return self.path / "suspects" / f"{hashlib.blake2b(encoded, digest_size=8).hexdigest()}.json"

    def _kept_aside(self, part: str) -> Iterator[tuple[Case, str]]:
        for path in sorted(self.path.glob(f"{part}/*.json")):
            if case := self.damage.read(path, _read_case):
                words = path.with_suffix(".txt")
                text = words.read_text(encoding="utf-8", errors="replace") if words.exists() else ""
                yield case, text.removesuffix("\n")

    def _keep_aside(self, part: str, most: int, case: Case, words: str) -> None:
        if sum(1 for _ in self.path.glob(f"{part}/*.json")) < most:
            write(self.path / part / f"{digest(case)}.txt", words + "\n")
            write(self.path / part / f"{digest(case)}.json", dumps(case))


def private_file(home: Path) -> Path:
    """For the finding in the folder `home`. It lies outside that folder, which is made to be passed on."""
    return home.parent.parent / "private" / f"{home.name}.private-values.json"


def _as_written_up(finding: Finding) -> object:
    return (
        finding.case,
        finding.version,
        finding.alone,
        finding.script,
        finding.tests,
        finding.releases,
        finding.turn,
        finding.upstream,
    )


def _read_case(path: Path) -> Case:
    try:
        return read_case(path)
    except BadInput as error:
        raise (Damaged(str(error)) if os.access(path, os.R_OK) else error) from None


def locate(name: str | Path, default: Path = DEFAULT) -> tuple[Folder, Finding]:
    """A finding by its folder's path, or by its id in the output folder `default`."""
    for home in (Path(name), default / "findings" / str(name)):
        with contextlib.suppress(OSError):
            if (home / "finding.json").is_file():
                finding = read_finding(home / "finding.json")
                folder = Folder(home.resolve().parent.parent, create=False)
                # To open the folder may migrate it, and move the finding.
                moved = (each for each in folder.findings() if each.first_seen == finding.first_seen)
                return folder, finding if home.exists() else next(moved)
    raise BadInput(f"{name}: it is neither a finding's folder, nor the id of a finding in {default}")
