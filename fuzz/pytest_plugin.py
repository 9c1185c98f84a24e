"""Collect folders of cases and findings as regression tests.

pytest loads this in every run, so the rest of grapfuzz is imported only once a folder has been named.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from grapfuzz.findings.finding import Finding
    from grapfuzz.findings.known import Known

_CASES = pytest.StashKey[frozenset[Path]]()
_KNOWN: "pytest.StashKey[Known]" = pytest.StashKey()


class KnownBugShows(AssertionError):
    """The one failure that a known bug's case is expected to have."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("grapfuzz")
    for name, metavar, text in (
        ("cases", "DIR", "a folder of grapfuzz's cases or findings, to run as regression tests"),
        ("known", "FILE", "a list of known bugs, besides the one that grapfuzz ships"),
    ):
        group.addoption(
            f"--grapfuzz-{name}", action="append", default=[], type=Path, metavar=metavar, help=text
        )
        parser.addini(f"grapfuzz_{name}", text, type="paths")
    text = "a pass that the program runs without, for the cases and for grapfuzz.check"
    group.addoption("--grapfuzz-without", action="append", default=[], metavar="PASS", help=text)
    parser.addini("grapfuzz_without", text, type="args")


def pytest_configure(config: pytest.Config) -> None:
    if without := _without(config):
        _switch_off(config, without)
    given, configured = config.getoption("grapfuzz_cases"), config.getini("grapfuzz_cases")
    if not (given or configured):
        return
    from grapfuzz.checking.sources import sources
    from grapfuzz.corpus.errors import BadInput
    from grapfuzz.findings.known import load_known

    def case_files(folders: list[Path]) -> list[Path]:
        found = (source for folder in folders for source in sources(str(folder)))
        return [source.file.resolve() for source in found if source.is_case]

    try:
        asked, usual = case_files(given), case_files(configured)
        config.stash[_KNOWN] = load_known(
            [*config.getini("grapfuzz_known"), *config.getoption("grapfuzz_known")]
        )
    except BadInput as error:
        raise pytest.UsageError(f"grapfuzz: {error}") from None
    config.stash[_CASES] = frozenset((*asked, *usual))
    # Like `testpaths`, the ini key gives way to a run that names its tests.
    is_whole_run = config.args_source is not pytest.Config.ArgsSource.ARGS
    config.args += map(str, dict.fromkeys(asked + usual if is_whole_run else asked))


def _without(config: pytest.Config) -> list[str]:
    return [*config.getini("grapfuzz_without"), *config.getoption("grapfuzz_without")]


def _switch_off(config: pytest.Config, passes: list[str]) -> None:
    from grapfuzz.api import BadInput, options

    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    try:
        stack.enter_context(options(without=passes))
    except BadInput as error:
        raise pytest.UsageError(f"grapfuzz: {error}") from None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    cases = parent.config.stash.get(_CASES, None)
    return CaseFile.from_parent(parent, path=file_path) if cases and file_path.resolve() in cases else None


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        name = self.path.parent.name if self.path.name == "case.json" else self.path.stem
        yield CaseTest.from_parent(self, name=name)


class CaseTest(pytest.Item):
    """Passes if the optimizer does the case no harm."""

    def setup(self) -> None:
        from grapfuzz.findings.finding import Finding
        from grapfuzz.findings.known import id_of, labelled
        from grapfuzz.store.files import read_record

        self.known, record = self.config.stash[_KNOWN], self.path.with_name("finding.json")
        self.finding: Finding | None = None
        if self.path.name == "case.json" and record.is_file():
            self.finding = labelled(read_record(record, Finding), self.known)
            self.is_known = self.finding.known and not self.finding.fixed
        else:
            bugs = (bug for bug in self.known.values() if bug.status.lower() != "fixed")
            names = (name for bug in bugs for name in (*bug.cases, *map(id_of, (bug.signature, *bug.also))))
            self.is_known = self.name in names
        if self.is_known:
            # With its pass off, a bug that does not show has not been fixed.
            is_strict = not _without(self.config)
            self.add_marker(
                pytest.mark.xfail(
                    reason="a known bug of TensorFlow's", raises=KnownBugShows, strict=is_strict
                )
            )

    def runtest(self) -> None:
        from grapfuzz.api import explanation

        findings = self._findings()
        if new := [each for each in findings if not each.known and (each.kind.serious or self.finding)]:
            raise AssertionError("\n\n".join(map(explanation, new)))
        if known := [each for each in findings if each.known and (each.kind.serious or self.is_known)]:
            if self.is_known:
                raise KnownBugShows(known[0].title)
            pytest.xfail(f"a known bug of TensorFlow's: {known[0].title}")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        from grapfuzz.corpus.errors import BadInput, Inconclusive

        is_ours = isinstance(excinfo.value, AssertionError | BadInput | Inconclusive)
        return str(excinfo.value) if is_ours else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def _findings(self) -> list["Finding"]:
        from msgspec.structs import replace

        from grapfuzz.api import check, shared_lab
        from grapfuzz.corpus.case.file import read_case
        from grapfuzz.corpus.errors import Inconclusive
        from grapfuzz.corpus.target import missing_from
        from grapfuzz.examination.question import Question
        from grapfuzz.findings.known import labelled
        from grapfuzz.triage.presence import presence

        case = Question.of(None, _without(self.config)).switched_off(read_case(self.path))
        with shared_lab() as lab:
            if lack := missing_from(lab.target, case):
                pytest.skip(lack)
            if self.finding is None:
                return [labelled(each, self.known) for each in check(case)]
            # A finding has been through triage already, and knows how often a race must be run.
            state = presence(lab, replace(self.finding, case=case))
        if state == "cannot-run":
            pytest.skip(f"TensorFlow {lab.target.version} cannot run it")
        if state == "inconclusive":
            raise Inconclusive("the two sides differ, and it could not be told whether by this finding's bug")
        return [replace(self.finding, known=self.is_known)] if state == "shows" else []
