"""Lists of known bugs: the one that ships, and a user's own."""

import tomllib
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path

import msgspec
from msgspec.structs import replace

from grapfuzz.corpus.errors import BadInput
from grapfuzz.finding import Finding

SHIPPED = Path(str(resources.files("grapfuzz.corpus") / "known.toml"))
STATUSES = ("open", "reported", "wontfix", "fixed")


class KnownBug(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    signature: str
    # A bug that is `fixed` and shows all the same has come back, and counts as new.
    status: str = "open"
    upstream: str = ""
    title: str = ""
    # Other signatures of the same root cause, such as the error that its wrong value can lead to.
    also: tuple[str, ...] = ()
    # Where in Grappler's source it lies, and the check that is missing there.
    function: str = ""
    lacks: str = ""
    # The releases on which it shows.
    releases: tuple[str, ...] = ()
    # Whether code written with TensorFlow's usual API can meet it, and whether a campaign found it.
    ordinary: bool = False
    fuzzed: bool = False


class _File(msgspec.Struct, forbid_unknown_fields=True):
    bug: tuple[KnownBug, ...] = ()


Known = Mapping[str, KnownBug]


def load_known(files: Iterable[Path] = (), *, shipped: bool = True) -> Known:
    """By signature. A later file overrules an earlier one, and all overrule the shipped list."""
    paths = [SHIPPED] * shipped + list(files)
    return {
        _key(each): bug for path in paths for bug in read_known(path) for each in (bug.signature, *bug.also)
    }


def read_known(path: Path) -> tuple[KnownBug, ...]:
    try:
        bugs = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _File).bug
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(f"{path}: it is not UTF-8 text, as TOML must be") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise BadInput(f"{path}: it is no list of known bugs: {error}") from None
    for bug in bugs:
        if _key(bug.status) not in STATUSES:
            raise BadInput(f"{path}: the status {bug.status!r} is none of {', '.join(STATUSES)}")
    return bugs


def labelled(finding: Finding, known: Known) -> Finding:
    bug = known.get(_key(finding.signature))
    is_known = bug is not None and _key(bug.status) != "fixed"
    cause = f"{bug.title} {bug.function} lacks a check: {bug.lacks}." if bug and bug.function else ""
    return replace(finding, known=is_known, upstream=bug.upstream if bug else "", cause=cause)


def as_known(findings: Iterable[Finding]) -> str:
    """Entries that accept the findings, to append to a list of known bugs."""
    return "".join(
        f"\n[[bug]]\nsignature = {_quoted(each.signature)}\ntitle = {_quoted(each.title)}\n"
        for each in findings
    )


def _quoted(text: str) -> str:
    """A JSON string is a TOML string, but that TOML forbids a bare DEL."""
    return msgspec.json.encode(text).decode().replace("\x7f", "\\u007f")


def _key(text: str) -> str:
    return " ".join(text.lower().split())
