"""From what `--target` says to an interpreter that has that TensorFlow, built and cached if need be."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs
import uv
from filelock import FileLock, Timeout
from packaging.version import Version

from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.oracles.lab.processes import IMPORT_SECONDS

_RELEASE = re.compile(r"(\d+)\.(\d+)(\.\d+)?(rc\d+)?(\.post\d+)?", re.ASCII)
# TensorFlow itself writes a hyphen where the index has the dot.
_DATED = re.compile(r"(\d+\.\d+\.\d+)[.-]dev(\d+)", re.ASCII)
_WHEEL = re.compile(r"[^-]+-(\d+)\.(\d+)[^-]*(?:-\d[^-]*)?-(?:cp3(\d+)|[^-]+)-[^-]+-[^-]+\.whl")
# How uv says so of one version, and of a range.
_NO_SUCH_RELEASE = re.compile(
    r"(there is no version of|only|only the following versions of) (tensorflow|tf-nightly)[ =<>]"
)
_DAY = 24 * 60 * 60
_LOG_LINES = 8
# From which release on: the oldest and newest Python 3 to try, and the limits that its wheel fails to state.
_ERAS = (
    ((2, 22), (11, 14), ("numpy<2.6",)),
    ((2, 20), (11, 13), ("numpy<2.6",)),
    ((2, 16), (10, 12), ("numpy<2.6",)),
    ((2, 12), (9, 11), ("numpy<2",)),
    ((2, 8), (8, 10), ("numpy<1.24", "protobuf<3.21")),
    ((2, 5), (7, 9), ("numpy<1.24", "protobuf<3.21")),
    ((2, 2), (7, 8), ("numpy<1.20", "protobuf<3.21")),
    ((1, 13), (7, 7), ("numpy<1.17", "protobuf<3.21")),
)
OLDEST_RELEASE, _NEWEST_ERA = _ERAS[-1][0], _ERAS[0][0]
# Dated nightlies, and the releases that a search passes through, take 2 GB each. So few are kept.
_PASSING, _MOST_PASSING = "passing", 4


@dataclass(frozen=True)
class _Recipe:
    title: str
    folder: str
    # The Pythons that will do, such as "3.11", the best first.
    pythons: tuple[str, ...]
    requirement: str
    # The bounds on its dependencies that it fails to state.
    limits: tuple[str, ...]
    life: float = float("inf")
    wheel: Path | None = None
    is_passing: bool = False


def interpreter(spec: str | None, progress: Callable[[str], None], *, is_passing: bool = False) -> Path:
    """`spec` is a release, a dated nightly, "nightly", or a wheel, an interpreter or a virtual environment.

    None is the current interpreter. `progress` gets a line before each step that takes long. What
    `is_passing` makes room for others, unless it is installed for good already.
    """
    recipe = _meant_by(spec)
    if isinstance(recipe, Path):
        return recipe
    if is_passing and not (_targets() / recipe.folder).exists():
        recipe = replace(recipe, is_passing=True)
    try:
        return _python_in(_cached(recipe, progress))
    except OSError as error:
        raise Fault(f"cannot build an environment for {recipe.title}: {error}") from None


def check_target(spec: str | None) -> None:
    """Raises BadInput for what can be refused before anything is installed."""
    _meant_by(spec)


def _meant_by(spec: str | None) -> _Recipe | Path:
    if spec is None:
        return Path(sys.executable)
    pythons, limits = _era(*_NEWEST_ERA)
    if spec == "nightly":
        return _Recipe("tf-nightly", "nightly", pythons, "tf-nightly", limits, _DAY)
    if dated := _DATED.fullmatch(spec):
        version = f"{dated[1]}.dev{dated[2]}"
        return _Recipe(
            f"tf-nightly {version}", version, pythons, f"tf-nightly=={version}", limits, is_passing=True
        )
    if release := _RELEASE.fullmatch(spec):
        return _release_recipe(release)
    return _wheel_recipe(Path(spec).expanduser().absolute()) if spec.endswith(".whl") else _existing(spec)


def _existing(spec: str) -> Path:
    # Not resolved: a virtual environment's interpreter is a link, and knows its packages by where that is.
    path = Path(os.path.abspath(os.path.expanduser(spec)))
    if not spec or not os.path.exists(path):
        raise BadInput(f"target {spec!r} is not an existing path, a release such as 2.18.1, or `nightly`")
    python = _python_in(path) if path.is_dir() else path
    if not (python.is_file() and os.access(python, os.X_OK)):
        raise BadInput(f"{path}: it is not an interpreter, a virtual environment or a wheel")
    return python


def _release_recipe(release: re.Match[str]) -> _Recipe:
    major, minor, patch, candidate, post = release.groups("")
    pythons, limits = _era(int(major), int(minor))
    if not (patch or candidate or post):  # The latest patch, as of the day on which it is first asked for.
        series = f"{major}.{minor}"
        return _Recipe(f"TensorFlow {series}", series, pythons, f"tensorflow=={series}.*", limits)
    version = f"{major}.{minor}{patch or '.0'}{candidate}{post}"
    return _Recipe(f"TensorFlow {version}", version, pythons, f"tensorflow=={version}", limits)


def _wheel_recipe(wheel: Path) -> _Recipe:
    try:
        with wheel.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadInput(f"{wheel}: {error.strerror}") from None
    name = _WHEEL.fullmatch(wheel.name)
    if name is None:
        raise BadInput(f"{wheel}: a wheel must keep the name that its build gave it, with version and tags")
    pythons, limits = _era(int(name[1]), int(name[2]))
    pythons = (f"3.{name[3]}",) if name[3] else pythons
    return _Recipe(wheel.name, f"wheel-{digest[:16]}", pythons, f"./{wheel.name}", limits, wheel=wheel)


def pythons_of(release: tuple[int, ...] | None) -> tuple[str, ...]:
    """Those that will do for a release such as (2, 18), or for a nightly. The best is first."""
    return _era(*(release or _NEWEST_ERA))[0]


def _era(major: int, minor: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    for since, span, limits in _ERAS:
        if (major, minor) >= since:
            return _pythons(*span), limits
    raise BadInput(f"TensorFlow {major}.{minor} is too old: grapfuzz runs 1.13 and later")


def _pythons(oldest: int, newest: int) -> tuple[str, ...]:
    """Our own goes first if it is among them, as it is sure to be there."""
    minors = range(newest, oldest - 1, -1)
    return tuple(f"3.{each}" for each in sorted(minors, key=lambda each: each != sys.version_info.minor))


def _targets() -> Path:
    return platformdirs.user_cache_path("grapfuzz") / "targets"


def _cached(recipe: _Recipe, progress: Callable[[str], None]) -> Path:
    """Each build gets a folder of its own, and the link `current` moves there only once it is complete."""
    home = _targets() / (_PASSING if recipe.is_passing else "") / recipe.folder
    home.mkdir(parents=True, exist_ok=True)
    if recipe.is_passing:
        home.touch()
        for unused in sorted(home.parent.iterdir(), key=lambda each: each.stat().st_mtime)[:-_MOST_PASSING]:
            shutil.rmtree(unused, ignore_errors=True)
    current, lock = home / "current", FileLock(home / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress(f"Waiting for another process that is installing {recipe.title}")
        lock.acquire()
    try:
        previous = home / current.readlink() if current.is_symlink() else None
        previous = previous if previous and _python_in(previous).exists() else None
        if previous and time.time() - current.lstat().st_mtime < recipe.life:
            return previous
        return _renewed(recipe, home, previous, progress)
    finally:
        lock.release()


def _renewed(recipe: _Recipe, home: Path, previous: Path | None, progress: Callable[[str], None]) -> Path:
    for leftover in home.glob("env-*"):
        if leftover != previous:  # A campaign may still be running on yesterday's nightly.
            shutil.rmtree(leftover, ignore_errors=True)
    folder = Path(tempfile.mkdtemp(prefix="env-", dir=home))
    try:
        with tempfile.TemporaryDirectory(prefix="env-", dir=home) as scratch:
            _build(recipe, folder, Path(scratch), progress)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    (folder / "link").symlink_to(folder.name)
    (folder / "link").replace(home / "current")
    return folder


def _build(recipe: _Recipe, folder: Path, scratch: Path, progress: Callable[[str], None]) -> None:
    installer, python = uv.find_uv_bin(), _python_in(folder)
    progress(f"Installing {recipe.title} into {folder.parent}")
    if recipe.wheel:  # uv would read its path as a URL, and cut it at a "#".
        shutil.copy(recipe.wheel, scratch)
    _make_environment(recipe, folder, scratch)
    # uv's own cache would keep a copy of each build that has passed.
    options = ("--quiet", f"--python={python}", *(["--no-cache"] if recipe.is_passing else []))
    (scratch / "limits.txt").write_text("\n".join(recipe.limits), encoding="utf-8")
    failure = _run(
        scratch, installer, "pip", "install", *options, "--constraint=limits.txt", recipe.requirement
    )
    if _NO_SUCH_RELEASE.search(failure) and not recipe.wheel:
        raise BadInput(f"there is no {recipe.title} in the package index")
    if failure:
        raise Fault(f"cannot install {recipe.title}:\n{failure}")
    progress(f"Importing {recipe.title} for the first time")
    try:
        failure = _run(scratch, python, "-I", "-c", "import tensorflow", seconds=IMPORT_SECONDS)
    except subprocess.TimeoutExpired:
        failure = f"the import timed out after {IMPORT_SECONDS} s"
    if failure:
        raise Fault(f"{recipe.title} installs, but does not import:\n{failure}")


def _make_environment(recipe: _Recipe, folder: Path, scratch: Path) -> None:
    """With a Python that is installed if there is one, or else with one that uv fetches."""
    venv, best = (uv.find_uv_bin(), "venv", "--quiet", "--no-project", folder), recipe.pythons[0]
    if any(not _run(scratch, *venv, "--no-python-downloads", "--python", each) for each in recipe.pythons):
        return
    if failure := _run(scratch, *venv, "--python", best):
        raise Fault(
            f"{recipe.title} needs Python {' or '.join(sorted(recipe.pythons, key=Version))}. "
            f"None is installed, and uv cannot fetch one:\n{failure}\n"
            f"Install it, as with `pyenv install {best}`; or `conda create -c conda-forge -p DIR "
            f"python={best}`, and put DIR/bin on the PATH."
        )


def _run(scratch: Path, *command: str | Path, seconds: float | None = None) -> str:
    """Run a command. If it fails, return the last lines of its errors."""
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=seconds,
        cwd=scratch,  # Away from any project of the user's, whose settings uv would follow.
        env=os.environ | {"PATH": _search_path(), "NO_COLOR": "1", "UV_NO_WRAP": "1"},
    )
    last_lines = "\n".join(done.stderr.strip().splitlines()[-_LOG_LINES:])
    return (last_lines or f"it ended with status {done.returncode}") if done.returncode else ""


def _search_path() -> str:
    """Where uv looks for a Python. pyenv's shims hide all its versions but the selected one."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    folders = [Path(sys.base_prefix, "bin"), *sorted(pyenv.glob("versions/3.*/bin"))]
    return os.pathsep.join([*map(str, folders), *os.get_exec_path()])


def _python_in(environment: Path) -> Path:
    return environment / "bin" / "python"
