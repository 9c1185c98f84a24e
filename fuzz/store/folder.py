"""The output folder: findings, corpus and progress. Two runs may share one.

grapfuzz.json          the format's version
findings/ID/           finding.json, and for people: case.json, repro.py, issue.md
corpus/NAME.json       cases that reached something new, and those that a user added
suspects/DIGEST.json   divergences that the last run had no time to triage
kernel-bugs/           cases that go wrong with the optimizer off
inconclusive/          cases with a difference that could not be judged, each with the reason
progress.json          counts and coverage
shares/                what each recent command added to the counts, for merging
"""

import contextlib
import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import digest, dumps, read_case
from grapfuzz.corpus.errors import BadInput
from grapfuzz.findings.finding import Finding
from grapfuzz.reports.issue import issue_text
from grapfuzz.store.contributions import CASES, SECONDS, Contributions
from grapfuzz.store.files import cannot_write, read_record, readable_records, sweep, write, write_record
from grapfuzz.store.records import Entry, Progress
from grapfuzz.triage.sorting import Suspect

FORMAT = 1
DEFAULT = Path("grapfuzz-out")
_MOST_KERNEL_BUGS, _MOST_INCONCLUSIVE = 20, 200
_MOST_SUSPECTS = 200


class _Header(Struct):
    format: int


class Folder:
    def __init__(self, path: Path, *, create: bool = True) -> None:
        self.path = path
        self._lock = FileLock(path / ".lock")
        self.contributions = Contributions(path / "shares")
        header = path / "grapfuzz.json"
        if not header.exists():
            if not create:
                raise BadInput(f"{path}: it is no output folder of grapfuzz")
            if path.exists() and not path.is_dir():
                raise BadInput(f"{path}: it is a file, and the output needs a folder")
            write_record(header, _Header(FORMAT))
        if (version := read_record(header, _Header).format) != FORMAT:
            raise BadInput(
                f"{path}: it has format {version}, and this grapfuzz reads {FORMAT}: upgrade grapfuzz"
            )
        if create:
            parts = (path / name for name in ("corpus", "suspects", "kernel-bugs", "inconclusive", "shares"))
            sweep((path, *parts, *path.glob("findings/*/")))
            self.contributions.trim()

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
        return self.path / "findings" / finding.id

    def findings(self) -> list[Finding]:
        """Worst first."""
        found = (read_record(path, Finding) for path in self.path.glob("findings/*/finding.json"))
        return sorted(found, key=lambda finding: (finding.kind.rank, finding.id))

    def update_finding(
        self, finding: Finding, merge: Callable[[Finding], Finding], *, credit: bool = True
    ) -> Finding:
        """Store a finding; or, if the folder has one of its name, what `merge` makes of that one."""
        home = self.path_of(finding)
        with self.locked():
            stored = read_record(home / "finding.json", Finding) if (home / "finding.json").exists() else None
            finding = finding if stored is None else merge(stored)
            if stored is None or (stored.case, stored.releases, stored.upstream) != (
                finding.case,
                finding.releases,
                finding.upstream,
            ):
                write(home / "case.json", dumps(finding.case))
                write(home / "repro.py", finding.script)
                write(home / "issue.md", issue_text(finding))
            # Last, as a folder without it counts as not there.
            write_record(home / "finding.json", finding)
            if credit:
                self.contributions.credit(
                    {finding.signature: finding.count - (stored.count if stored else 0)}
                )
        return finding

    def corpus(self) -> Iterator[Entry]:
        return (entry for _, entry in readable_records(self.path.glob("corpus/*.json"), Entry))

    def corpus_size(self) -> int:
        return sum(1 for _ in self.path.glob("corpus/*.json"))

    def path_in_corpus(self, entry: Entry) -> Path:
        return self.path / "corpus" / f"{entry.name}.json"

    def add_to_corpus(self, entry: Entry) -> None:
        write_record(self.path_in_corpus(entry), entry, durable=entry.is_users)

    def remove_from_corpus(self, entry: Entry) -> None:
        self.path_in_corpus(entry).unlink(missing_ok=True)

    def progress(self) -> Progress:
        path = self.path / "progress.json"
        return read_record(path, Progress) if path.exists() else Progress()

    def update_progress(self, change: Callable[[Progress], Progress], *, credit: bool = True) -> None:
        with self.locked():
            before = self.progress()
            write_record(self.path / "progress.json", after := change(before))
            if credit:
                seconds = int(after.seconds) - int(before.seconds)
                self.contributions.credit({CASES: after.cases - before.cases, SECONDS: seconds})

    def suspects(self) -> list[Suspect]:
        return [suspect for _, suspect in readable_records(self.path.glob("suspects/*.json"), Suspect)]

    def take_suspects(self) -> list[Suspect]:
        with self.locked():
            suspects = self.suspects()
            for path in list(self.path.glob("suspects/*.json")):
                path.unlink()
        return suspects

    def leave_suspects(self, suspects: Iterable[Suspect]) -> None:
        with self.locked():
            room = max(_MOST_SUSPECTS - sum(1 for _ in self.path.glob("suspects/*.json")), 0)
            for suspect in itertools.islice(suspects, room):
                name = hashlib.blake2b(msgspec.json.encode(suspect), digest_size=8).hexdigest()
                write_record(self.path / "suspects" / f"{name}.json", suspect, durable=False)

    def kernel_bugs(self) -> Iterator[tuple[Case, str]]:
        return self._set_aside("kernel-bugs")

    def keep_kernel_bug(self, case: Case, what: str) -> None:
        self._keep_aside("kernel-bugs", _MOST_KERNEL_BUGS, case, what)

    def inconclusive(self) -> Iterator[tuple[Case, str]]:
        return self._set_aside("inconclusive")

    def keep_inconclusive(self, case: Case, why: str) -> None:
        self._keep_aside("inconclusive", _MOST_INCONCLUSIVE, case, why)

    def _set_aside(self, part: str) -> Iterator[tuple[Case, str]]:
        for path in sorted(self.path.glob(f"{part}/*.json")):
            yield read_case(path), path.with_suffix(".txt").read_text(encoding="utf-8").removesuffix("\n")

    def _keep_aside(self, part: str, most: int, case: Case, words: str) -> None:
        if sum(1 for _ in self.path.glob(f"{part}/*.json")) < most:
            write(self.path / part / f"{digest(case)}.txt", words + "\n")
            write(self.path / part / f"{digest(case)}.json", dumps(case))


def locate(name: str | Path, default: Path = DEFAULT) -> tuple[Folder, Finding]:
    """A finding by its folder's path, or by its id in the output folder `default`."""
    for home in (Path(name), default / "findings" / str(name)):
        with contextlib.suppress(OSError):
            if (home / "finding.json").is_file():
                return Folder(home.resolve().parent.parent, create=False), read_record(
                    home / "finding.json", Finding
                )
    raise BadInput(f"{name}: it is neither a finding's folder, nor the id of a finding in {default}")
