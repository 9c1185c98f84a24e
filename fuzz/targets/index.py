"""The builds of TensorFlow that the package index has. uv cannot list them, so pip is asked."""

import re
import subprocess
import sys

from packaging.version import Version

from grapfuzz.corpus.errors import Fault
from grapfuzz.targets.environments import OLDEST_RELEASE, pythons_of

_VERSIONS = re.compile(r"^Available versions: (.*)", re.MULTILINE)


def releases_between(older: Version, newer: Version) -> list[Version]:
    """Oldest first. pip lists only what has a wheel for one Python, and no Python suits all releases."""
    series = {older.release[:2], newer.release[:2], *((2, minor) for minor in range(newer.minor))}
    pythons = {pythons_of(each)[0] for each in series if max(older.release[:2], OLDEST_RELEASE) <= each}
    listed = {each for python in sorted(pythons) for each in _listed("tensorflow", python)}
    return sorted(each for each in listed if older < each < newer and not each.is_prerelease)


def nightlies() -> list[Version]:
    """Oldest first. The index keeps those of the last few months, with gaps."""
    return sorted(_listed("tf-nightly", pythons_of(None)[0]))


def _listed(package: str, python: str) -> list[Version]:
    command = (sys.executable, "-I", "-m", "pip", "index", "versions", package, "--pre")
    done = subprocess.run(
        (*command, f"--python-version={python}", "--only-binary=:all:"),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if not (found := _VERSIONS.search(done.stdout)):
        cause = done.stderr.strip().rpartition("\n")[2]
        raise Fault(f"cannot list the versions of {package} for Python {python}: {cause}")
    return [Version(each) for each in found[1].split(", ")]
