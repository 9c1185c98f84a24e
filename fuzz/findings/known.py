"""Lists of known bugs: the one that ships, and a user's own."""

import functools
import hashlib
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from pathlib import Path

import msgspec
import tomlkit
from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import read_case
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.finding import Finding

SHIPPED = Path(str(resources.files("grapfuzz.corpus") / "known.toml"))
CASES = SHIPPED.with_name("cases")
STATUSES = ("open", "reported", "wontfix", "fixed")


class KnownBug(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    signature: str
    # A bug that is `fixed` and shows all the same has come back, and counts as new.
    status: str = "open"
    upstream: str = ""
    title: str = ""
    # Other signatures of the same bug. In the catalogue, those that release 6c7e054 gave it.
    also: tuple[str, ...] = ()
    # The worst that it is known to do. An entry of a minor kind does not excuse a serious finding.
    kind: Kind | None = None
    # No experiment tells some checks of one rewrite apart. Each after the first has a word or two here.
    variant: str = ""
    # In the catalogue, the files of its cases, the worst first.
    cases: tuple[str, ...] = ()
    # Where in TensorFlow's source it lies, and the check that is missing there.
    function: str = ""
    file: str = ""
    lacks: str = ""
    # The entries of one family lack the same check, and count as one cause.
    family: str = ""
    # Why a maintainer would close it as intended. It then counts as none.
    intended: str = ""
    # Whether a copy of the upstream tracker was searched for it.
    searched: bool = False
    # The releases on which it shows.
    releases: tuple[str, ...] = ()
    # Whether code written with TensorFlow's usual API can meet it, and whether a campaign found it.
    ordinary: bool = False
    fuzzed: bool = False

    @property
    def name(self) -> str:
        """The signature, and the variant if it has one."""
        return f"{self.signature} ({self.variant})" if self.variant else self.signature

    def case(self) -> Case:
        return next(self.all_cases())

    def all_cases(self) -> Iterator[Case]:
        return (read_case(CASES / f"{name}.json") for name in self.cases)


class Family(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Bugs that one patch would mend."""

    name: str
    title: str
    patch: str


class _File(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    bug: tuple[KnownBug, ...] = ()
    family: tuple[Family, ...] = ()


Known = Mapping[str, KnownBug]


def load_known(files: Iterable[Path] = (), *, shipped: bool = True) -> Known:
    """By signature. A later file overrules an earlier one, and all overrule the shipped list."""
    known = {_key(each): bug for bug in shipped_bugs() for each in (bug.name, *bug.also) if shipped}
    for bug in (bug for path in files for bug in read_known(path)):
        known |= dict.fromkeys(
            (each for given in (bug.signature, *bug.also) for each in _meant_by(given)), bug
        )
    return known


@functools.cache
def _shipped() -> _File:
    return _read(SHIPPED)


def shipped_bugs() -> tuple[KnownBug, ...]:
    return _shipped().bug


def shipped_families() -> Mapping[str, Family]:
    return {each.name: each for each in _shipped().family}


@functools.cache
def shipped_causes() -> Mapping[str, Kind]:
    """By signature, the worst kind of the catalogue's entries."""
    return {bug.signature: bug.kind for bug in shipped_bugs() if bug.kind and not bug.variant}


def bugs_behind(finding: Finding) -> list[KnownBug]:
    """The catalogue's entries of its cause. Of several, the one whose name or case it has; or else all."""
    alike = [bug for bug in shipped_bugs() if bug.signature == finding.measured]
    if len(alike) < 2:
        return alike
    named = [bug for bug in alike if bug.variant and bug.name == finding.signature]
    return named or [bug for bug in alike if bug.case().graph == finding.case.graph] or alike


def name_by_harm(signature: str, kind: Kind) -> str:
    """Of several entries with this signature, the name of the only one that does this kind of harm."""
    alike = [bug for bug in shipped_bugs() if bug.signature == signature and bug.kind is kind]
    return alike[0].name if len(alike) == 1 else signature


def causes_once_called(old_signature: str) -> list[str]:
    """The catalogue's entries for a signature of release 6c7e054, which could lump several together."""
    bugs = (bug for bug in shipped_bugs() if _key(old_signature) in map(_key, bug.also))
    return list(dict.fromkeys(bug.signature for bug in bugs))


def id_of(signature: str) -> str:
    """The name of its finding's folder: by today's rule, or by that of release 6c7e054."""
    kind, _, rest = signature.partition(" | ")
    if kind not in tuple(Kind) or not rest:
        return Cause.parse(signature).id if rest else ""
    guilty, _, rest = rest.partition(" | ")
    words = list(dict.fromkeys(re.findall(r"[a-z0-9]+", rest.partition(" | ")[0].lower())))
    digest = hashlib.blake2b(signature.encode(), digest_size=3).hexdigest()
    return "-".join([kind, guilty.removesuffix("_optimizer").replace("_", "-"), *words[:3], digest])


def _meant_by(signature: str) -> set[str]:
    """Whoever accepts a regression accepts it on the day when the base has it too."""
    return {
        _key(signature),
        _key(signature).removesuffix(" | regression"),
        *map(_key, causes_once_called(signature)),
        *(_key(bug.signature) for bug in shipped_bugs() if _key(bug.name) == _key(signature)),
    }


def read_known(path: Path) -> tuple[KnownBug, ...]:
    return _read(path).bug


def _read(path: Path) -> _File:
    try:
        file = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _File)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(f"{path}: it is not UTF-8 text, as TOML must be") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise BadInput(f"{path}: it is no list of known bugs: {error}") from None
    for bug in file.bug:
        if _key(bug.status) not in STATUSES:
            raise BadInput(f"{path}: the status {bug.status!r} is none of {', '.join(STATUSES)}")
    return file


def labelled(finding: Finding, known: Known) -> Finding:
    if not finding.measured and len(causes := causes_once_called(finding.signature)) == 1:
        finding = finding.caused_by(Cause.parse(causes[0]))
    older = () if finding.is_regression else (finding.signature, finding.formerly)
    bug = next(
        (known[each] for each in map(_key, (finding.measured, *older)) if each and each in known), None
    )
    is_known = bug is not None and _excuses(bug.kind, finding.kind) and _key(bug.status) != "fixed"
    behind = [] if bug is None else (bug in shipped_bugs() and bugs_behind(finding)) or [bug]
    upstream = behind[0].upstream if len(behind) == 1 else ""
    return replace(finding, known=is_known, upstream=upstream, cause=_in_words(behind))


def _in_words(bugs: list[KnownBug]) -> str:
    if len(bugs) > 1:
        checks = "; or ".join(f"{bug.lacks} ({bug.function})" for bug in bugs)
        return f"It is likely one of these missing checks: {checks}."
    return "".join(f"{bug.title} {bug.function} lacks a check: {bug.lacks}." for bug in bugs if bug.function)


def _excuses(listed: Kind | None, found: Kind) -> bool:
    """Minor harm excuses no serious harm, but that a malformed graph may also raise."""
    return (
        listed is None
        or listed.serious >= found.serious
        or (listed, found) == (Kind.INVALID_GRAPH, Kind.ERROR)
    )


def as_known(findings: Iterable[Finding]) -> str:
    """Entries that accept the findings, to append to a list of known bugs."""
    bugs = [{"signature": each.signature, "title": each.title} for each in findings]
    return "\n" + tomlkit.dumps({"bug": bugs}) if bugs else ""


def _key(text: str) -> str:
    return " ".join(text.lower().split())
