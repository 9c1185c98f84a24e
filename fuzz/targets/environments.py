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
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import uv
from filelock import FileLock, Timeout

from grapfuzz.corpus.errors import BadInput, Fault

_RELEASE = re.compile(r"(\d+)\.(\d+)(\.\d+)?(rc\d+)?(\.post\d+)?", re.ASCII)
_WHEEL = re.compile(r"[^-]+-(\d+)\.(\d+)[^-]*(?:-\d[^-]*)?-(?:cp3(\d+)|[^-]+)-[^-]+-[^-]+\.whl")
_NIGHTLY_LIFE = 24 * 60 * 60
_LOG_LINES = 8
# From which release on: the Pythons that it has wheels for, and the limits that it fails to state.
_ERAS = (
    ((2, 20), ">=3.11,<3.14", ()),
    ((2, 16), ">=3.10,<3.13", ()),
    ((2, 12), ">=3.9,<3.12", ("numpy<2",)),
    ((2, 8), ">=3.8,<3.11", ("numpy<2", "protobuf<3.21")),
    ((2, 2), ">=3.7,<3.9", ("numpy<1.20", "protobuf<3.21")),
    ((1, 13), "3.7", ("numpy<1.17", "protobuf<3.21")),
)


@dataclass(frozen=True)
class _Recipe:
    title: str
    folder: str
    # A request, as uv's `--python` takes it.
    python: str
    requirements: tuple[str, ...]
    life: float = float("inf")
    wheel: Path | None = None


def interpreter(spec: str | None, progress: Callable[[str], None]) -> Path:
    """`spec` is a release, "nightly", or the path of a wheel, an interpreter or a virtual environment.

    None is the current interpreter. `progress` gets a line before each step that takes long.
    """
    if spec is None:
        return Path(sys.executable)
    if spec == "nightly":
        recipe = _Recipe("tf-nightly", "nightly", _ERAS[0][1], ("tf-nightly",), _NIGHTLY_LIFE)
    elif release := _RELEASE.fullmatch(spec):
        recipe = _release_recipe(release)
    elif spec.endswith(".whl"):
        recipe = _wheel_recipe(Path(spec).expanduser().absolute())
    else:
        return _existing(spec)
    try:
        return _python_in(_cached(recipe, progress))
    except OSError as error:
        raise Fault(f"cannot build an environment for {recipe.title}: {error}") from None


def _existing(spec: str) -> Path:
    # Not resolved: a virtual environment's interpreter is a link, and knows its packages by where that is.
    path = Path(os.path.abspath(os.path.expanduser(spec)))
    if not spec or not os.path.exists(path):
        raise BadInput(f"target {spec!r} is no path that exists, no release such as 2.18.1, and not nightly")
    python = _python_in(path) if path.is_dir() else path
    if not (python.is_file() and os.access(python, os.X_OK)):
        raise BadInput(f"{path}: it is no interpreter, virtual environment or wheel")
    return python


def _release_recipe(release: re.Match[str]) -> _Recipe:
    major, minor, patch, candidate, post = release.groups("")
    version = f"{major}.{minor}{patch or '.0'}{candidate}{post}"
    python, limits = _era(int(major), int(minor))
    return _Recipe(f"TensorFlow {version}", version, python, (f"tensorflow=={version}", *limits))


def _wheel_recipe(wheel: Path) -> _Recipe:
    try:
        with wheel.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadInput(f"{wheel}: {error.strerror}") from None
    name = _WHEEL.fullmatch(wheel.name)
    if name is None:
        raise BadInput(f"{wheel}: a wheel must keep the name that its build gave it, with version and tags")
    python, limits = _era(int(name[1]), int(name[2]))
    python = f"3.{name[3]}" if name[3] else python
    return _Recipe(wheel.name, f"wheel-{digest[:16]}", python, (f"./{wheel.name}", *limits), wheel=wheel)


def _era(major: int, minor: int) -> tuple[str, tuple[str, ...]]:
    for since, python, limits in _ERAS:
        if (major, minor) >= since:
            return python, limits
    raise BadInput(f"TensorFlow {major}.{minor} is too old: grapfuzz runs 1.13 and later")


def _cached(recipe: _Recipe, progress: Callable[[str], None]) -> Path:
    """Each build gets a folder of its own, and the link `current` moves there only once it is complete."""
    home = platformdirs.user_cache_path("grapfuzz") / "targets" / recipe.folder
    home.mkdir(parents=True, exist_ok=True)
    current, lock = home / "current", FileLock(home / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress(f"Waiting for another process that is installing {recipe.title}")
        lock.acquire()
    try:
        previous = home / current.readlink() if current.is_symlink() else None
        if (
            previous
            and _python_in(previous).exists()
            and time.time() - current.lstat().st_mtime < recipe.life
        ):
            return previous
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
        (folder / "link").replace(current)
        return folder
    finally:
        lock.release()


def _build(recipe: _Recipe, folder: Path, scratch: Path, progress: Callable[[str], None]) -> None:
    def run(failure: str, *command: str | Path) -> None:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            cwd=scratch,  # Away from any project of the user's, whose settings uv would follow.
            env=os.environ | {"PATH": _search_path(), "NO_COLOR": "1", "UV_NO_WRAP": "1"},
        )
        if f"there is no version of {recipe.requirements[0]} " in done.stderr:
            raise BadInput(f"there is no {recipe.title} in the package index")
        if done.returncode:
            raise Fault("\n".join([f"{failure}:", *done.stderr.strip().splitlines()[-_LOG_LINES:]]))

    installer, python = uv.find_uv_bin(), _python_in(folder)
    progress(f"Installing {recipe.title} into {folder.parent}")
    if recipe.wheel:  # uv would read its path as a URL, and cut it at a "#".
        shutil.copy(recipe.wheel, scratch)
    venv = ("venv", "--quiet", "--no-project", "--python", recipe.python, str(folder))
    run(f"{recipe.title} needs Python {recipe.python}, and uv cannot provide it", installer, *venv)
    install = ("pip", "install", "--quiet", "--python", str(python), *recipe.requirements)
    run(f"cannot install {recipe.title}", installer, *install)
    progress(f"Importing {recipe.title} for the first time")
    run(f"{recipe.title} installs, but does not import", python, "-I", "-c", "import tensorflow")


def _search_path() -> str:
    """Where uv looks for a Python. pyenv's shims hide all its versions but the selected one."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    folders = [Path(sys.base_prefix, "bin"), *sorted(pyenv.glob("versions/3.*/bin"))]
    return os.pathsep.join([*map(str, folders), *os.get_exec_path()])


def _python_in(environment: Path) -> Path:
    return environment / "bin" / "python"
