"""Lists of known bugs: the one that ships, and a user's own."""

import functools
import logging
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.file import MOST_HANDWRITTEN_BYTES, check_size, read_case
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.finding import Finding, Presence
from grapfuzz.findings.format_1 import todays_signatures, unmapped

SHIPPED = Path(str(resources.files("grapfuzz.corpus") / "known.toml"))
CASES = SHIPPED.with_name("cases")
STATUSES = ("open", "reported", "wontfix", "fixed")


class KnownBug(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    signature: str
    # A bug that is `fixed` and shows all the same has come back, and counts as new.
    status: str = "open"
    upstream: str = ""
    title: str = ""
    # Other signatures of the same bug.
    also: tuple[str, ...] = ()
    # The worst that it is known to do. An entry of a minor kind does not excuse a serious finding.
    kind: Kind | None = None
    # No experiment tells some checks of one rewrite apart. Each after the first has a word or two here.
    variant: str = ""
    # In the catalogue, the files of its cases, the worst first.
    cases: tuple[str, ...] = ()
    # It strikes only at a node of which a clause of its trigger holds. It is likely at a hallmark.
    trigger: tuple[str, ...] = ()
    hallmarks: tuple[str, ...] = ()
    # What it then shows at first sight.
    signs: tuple[str, ...] = ()
    # Where in TensorFlow's source it lies, and the check that is missing there.
    function: str = ""
    file: str = ""
    lacks: str = ""
    # The entries of one family lack the same check, and count as one cause.
    family: str = ""
    # The source in which that check was seen to be missing. Without one, it is inferred.
    read: str = ""
    # What a maintainer or the documentation says that makes it no bug, and where. It then counts as none.
    intended: str = ""
    intended_source: str = ""
    # Why no program that Python builds is known to meet it. It then counts as none.
    artefact: str = ""
    # Whether a copy of the upstream tracker was searched for it.
    searched: bool = False
    # The releases on which it shows, and those that do its case right. Of any other nothing is known.
    releases: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    # Whether code written with TensorFlow's usual API can meet it, and whether a campaign found it.
    ordinary: bool = False
    fuzzed: bool = False

    @property
    def name(self) -> str:
        """The signature, and the variant if it has one."""
        return f"{self.signature} ({self.variant})" if self.variant else self.signature

    @property
    def measured(self) -> dict[str, Presence]:
        return {**dict.fromkeys(self.absent, "absent"), **dict.fromkeys(self.releases, "shows")}

    @property
    def is_reported(self) -> bool:
        return _key(self.status) == "reported" or (_key(self.status) == "open" and bool(self.upstream))

    def case(self) -> Case:
        return next(self.all_cases())

    def all_cases(self) -> Iterator[Case]:
        return (read_case(CASES / f"{name}.json") for name in self.cases)


class Family(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Bugs that are one omission."""

    name: str
    title: str
    patch: str


class _File(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # The build that "nightly" stands for among the entries' releases.
    nightly: str = ""
    bug: tuple[KnownBug, ...] = ()
    family: tuple[Family, ...] = ()


Known = Mapping[str, KnownBug]


def load_known(files: Iterable[Path] = (), *, shipped: bool = True) -> Known:
    """By signature. A later file overrules an earlier one, and all overrule the shipped list."""
    known = {_key(bug.name): bug for bug in shipped_bugs() if shipped}
    for path in files:
        for bug in _read(path).bug:
            for given in (bug.name, *bug.also):
                meant = _meant_by(_key(given), path)
                known |= {each: _for_a_variant(bug, known.get(each)) for each in _variants(meant)}
                known |= dict.fromkeys(meant, bug)
    return known


def _for_a_variant(general: KnownBug, own: KnownBug | None) -> KnownBug:
    """A signature accepts all its variants, but a report is of one missing check alone."""
    if not general.is_reported:
        return general
    return replace(general, status=own.status if own else "open", upstream=own.upstream if own else "")


@functools.cache
def _shipped() -> _File:
    return _read(SHIPPED)


def shipped_bugs() -> tuple[KnownBug, ...]:
    return _shipped().bug


def shipped_nightly() -> str:
    return _shipped().nightly


def shipped_families() -> Mapping[str, Family]:
    return {each.name: each for each in _shipped().family}


def _meant_by(given: str, path: Path) -> set[str]:
    """A regression stays accepted once the base has it too."""
    if not (signatures := set(map(_key, todays_signatures(given)))):
        logging.getLogger(__name__).warning(
            f"{path}: no cause is known for the old signature {given!r}, so it accepts only the finding that "
            "was stored under it. When the bug shows under today's name, list that name in its place."
        )
        return {_key(unmapped(given).signature)}
    return signatures | {each.removesuffix(" | regression") for each in signatures}


def _variants(signatures: set[str]) -> set[str]:
    return {_key(bug.name) for bug in shipped_bugs() if bug.variant and _key(bug.signature) in signatures}


def _read(path: Path) -> _File:
    try:
        check_size(path, MOST_HANDWRITTEN_BYTES)
        file = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _File)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(f"{path}: it is not UTF-8 text, as TOML must be") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise BadInput(f"{path}: it is not a list of known bugs: {error}") from None
    for bug in file.bug:
        if _key(bug.status) not in STATUSES:
            raise BadInput(f"{path}: the status {bug.status!r} is not one of {', '.join(STATUSES)}")
    return file


def listing_of(signature: str, known: Known) -> KnownBug | None:
    return known.get(_key(signature))


def labelled(finding: Finding, known: Known) -> Finding:
    own = listing_of(finding.signature, known)
    bug = own or known.get(_key(Cause.parse(finding.signature).general.signature))
    is_known = bug is not None and _excuses(bug.kind, finding.kind) and _key(bug.status) != "fixed"
    cause = f"{own.title} {own.function} lacks a check: {own.lacks}." if own and own.function else ""
    return replace(finding, known=is_known, upstream=own.upstream if own else "", cause=cause)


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


def with_report(path: Path, signature: str, title: str, kind: Kind, url: str) -> str:
    """The text of a list, which need not exist yet, with the bug marked as reported and all else kept."""
    listed = _read(path).bug if path.exists() else ()
    text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    # Without its line end, the last line would run into the new table.
    document = tomlkit.parse(text and text.removesuffix("\n") + "\n")
    report = {"status": "reported", "upstream": url}
    places = [index for index, bug in enumerate(listed) if _key(bug.name) == _key(signature)]
    tables: Any = document.setdefault("bug", tomlkit.aot())
    if places:
        tables[places[-1]].update(report)
    else:
        tables.append({"signature": signature, "title": title, "kind": kind.value} | report)
    return re.sub(r"\r?\n", "\r\n" if "\r\n" in text else "\n", tomlkit.dumps(document))


def _key(text: str) -> str:
    return " ".join(text.lower().split())
