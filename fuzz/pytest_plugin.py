"""Collect folders of cases and findings as regression tests.

pytest loads this in every run, so the rest of grapfuzz is imported only once a folder has been named.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from grapfuzz.checking.acceptance import Lists
    from grapfuzz.findings.finding import Finding

_CASES = pytest.StashKey[frozenset[Path]]()
_LISTS: "pytest.StashKey[Lists]" = pytest.StashKey()


class KnownBugShows(AssertionError):
    """The one failure that an accepted bug's case is expected to have."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("grapfuzz")
    for name, metavar, text in (
        ("cases", "DIR", "a folder of grapfuzz's cases or findings, to run as regression tests"),
        ("known", "FILE", "a list of the bugs that you accept, for the cases and for assert_equivalent"),
    ):
        group.addoption(
            f"--grapfuzz-{name}", action="append", default=[], type=Path, metavar=metavar, help=text
        )
        parser.addini(f"grapfuzz_{name}", text, type="paths")
    text = "an optimizer pass to switch off, for the cases and for grapfuzz.check"
    group.addoption("--grapfuzz-without", action="append", default=[], metavar="PASS", help=text)
    parser.addini("grapfuzz_without", text, type="args")


def pytest_configure(config: pytest.Config) -> None:
    known = [*config.getini("grapfuzz_known"), *config.getoption("grapfuzz_known")]
    if known or _without(config):
        _set_options(config, _without(config), known)
    given, configured = config.getoption("grapfuzz_cases"), config.getini("grapfuzz_cases")
    if not (given or configured):
        return
    from grapfuzz.checking.acceptance import Lists
    from grapfuzz.corpus.errors import BadInput
    from grapfuzz.loading.sources import sources

    def case_files(folders: list[Path]) -> list[Path]:
        found = (source for folder in folders for source in sources(str(folder)))
        return [source.file.resolve() for source in found if source.is_case]

    try:
        asked, usual = case_files(given), case_files(configured)
        config.stash[_LISTS] = Lists.of(known)
    except BadInput as error:
        raise pytest.UsageError(f"grapfuzz: {error}") from None
    config.stash[_CASES] = frozenset((*asked, *usual))
    # Like `testpaths`, the ini key gives way to a run that names its tests.
    is_whole_run = config.args_source is not pytest.Config.ArgsSource.ARGS
    config.args += map(str, dict.fromkeys(asked + usual if is_whole_run else asked))


def _without(config: pytest.Config) -> list[str]:
    return [*config.getini("grapfuzz_without"), *config.getoption("grapfuzz_without")]


def _set_options(config: pytest.Config, passes: list[str], known: list[Path]) -> None:
    from grapfuzz.api import BadInput, options

    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    try:
        stack.enter_context(options(without=passes, known=[each.absolute() for each in known]))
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
        from grapfuzz.findings.cause import Cause
        from grapfuzz.loading.sources import Source
        from grapfuzz.store.migration import read_finding

        self.lists, self.source = self.config.stash[_LISTS], Source(self.name, self.path)
        self.finding: Finding | None = None
        if self.source.is_a_finding:
            self.finding = read_finding(self.path.with_name("finding.json"))
            self.is_accepted = self.lists.accepts(self.finding) and not self.finding.fixed
        else:
            bugs = (bug for bug in self.lists.own.values() if bug.status.lower() != "fixed")
            names = (
                name
                for bug in bugs
                for name in (*bug.cases, *(Cause.parse(each).id for each in (bug.name, *bug.also)))
            )
            self.is_accepted = self.name in names
        if self.is_accepted:
            # With its pass off, a bug that does not show has not been fixed.
            is_strict = not _without(self.config)
            self.add_marker(
                pytest.mark.xfail(
                    reason="a known bug of TensorFlow's", raises=KnownBugShows, strict=is_strict
                )
            )

    def runtest(self) -> None:
        from grapfuzz.api import explanation

        def is_accepted(finding: "Finding") -> bool:
            return self.is_accepted if self.finding else self.lists.accepts(finding)

        findings = self._findings()
        others = (each for each in findings if not is_accepted(each))
        if harmful := [each for each in others if each.kind.serious or self.finding]:
            raise AssertionError("\n\n".join(map(explanation, harmful)))
        if accepted := [
            each for each in filter(is_accepted, findings) if each.kind.serious or self.is_accepted
        ]:
            if self.is_accepted:
                raise KnownBugShows(accepted[0].title)
            pytest.xfail(f"a known bug of TensorFlow's: {accepted[0].title}")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        from grapfuzz.corpus.errors import BadInput, Inconclusive

        is_ours = isinstance(excinfo.value, AssertionError | BadInput | Inconclusive)
        return str(excinfo.value) if is_ours else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def _findings(self) -> list["Finding"]:
        from msgspec.structs import replace

        from grapfuzz.api import check, shared_lab
        from grapfuzz.checking.question import Question
        from grapfuzz.corpus.case.file import read_case
        from grapfuzz.corpus.errors import Inconclusive
        from grapfuzz.corpus.target import missing_from
        from grapfuzz.loading.sources import case_file
        from grapfuzz.triage.presence import presence

        case = Question.of(None, _without(self.config)).switched_off(read_case(case_file(self.source)))
        with shared_lab() as lab:
            if lack := missing_from(lab.target, case):
                pytest.skip(lack)
            if self.finding is None:
                return check(case)
            # A finding has been through triage already, and knows how often a race must be run.
            state = presence(lab, replace(self.finding, case=case, needs_private_values=False))
        if state == "cannot-run":
            pytest.skip(f"TensorFlow {lab.target.version} cannot run this case")
        if state == "inconclusive":
            raise Inconclusive("the optimizer changes the result, but perhaps because of another bug")
        return [self.lists.as_met(self.finding)] if state == "shows" else []
