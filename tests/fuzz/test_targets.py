import contextlib
import os
import signal
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import uv
from packaging.version import Version

from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.lab.processes import ForkServer
from grapfuzz.targets.distributions import distributions_in
from grapfuzz.targets.environments import interpreter, pythons_of
from grapfuzz.targets.index import nightlies, releases_between


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    """An empty cache, and a folder of wheels in place of the package index."""
    folder = tmp_path / "index"
    folder.mkdir()
    (tmp_path / "uv.toml").write_text(
        f'offline = true\n[[index]]\nurl = "{folder.as_uri()}"\ndefault = true\n'
    )
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return folder


def wheel(folder, version, *, name="tensorflow", code=None, requires=""):
    """A tiny stand-in for TensorFlow, listed as a simple index lists it."""
    home = folder / name.replace("_", "-")
    home.mkdir(parents=True, exist_ok=True)
    path, info = home / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("tensorflow/__init__.py", code or f"__version__ = {version!r}")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "tensorflow/__init__.py,,\n")
    (home / "index.html").write_text("".join(f'<a href="{p.name}">{p.name}</a>' for p in home.glob("*.whl")))
    return path


def version_in(python):
    code = "import tensorflow; print(tensorflow.__version__)"
    return subprocess.check_output([python, "-c", code], text=True).strip()


def silent(line):
    raise AssertionError(f"nothing should be built, but: {line}")


def test_interpreters_and_environments_are_taken_as_they_are(tmp_path, monkeypatch):
    link = tmp_path / "venv" / "bin" / "python"
    link.parent.mkdir(parents=True)
    link.symlink_to(sys.executable)
    monkeypatch.chdir(tmp_path)
    assert interpreter(None, silent) == Path(sys.executable)
    assert interpreter("venv", silent) == interpreter("venv/bin/python", silent) == link


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("", "not an existing path"),
        ("latest", "not an existing path"),
        ("2.18.1; true", "not an existing path"),
        ("index", "not an interpreter"),
        ("uv.toml", "not an interpreter"),
        ("missing.whl", "No such file"),
        ("renamed.whl", "must keep the name"),
        ("1.4.0", "too old"),
    ],
)
def test_bad_specs(spec, cause, tmp_path, monkeypatch):
    (tmp_path / "renamed.whl").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match=cause):
        interpreter(spec, silent)


def test_a_release_is_built_once_however_many_ask(index):
    wheel(index, "2.21.0")
    wheel(index, "2.22.0")
    lines = []
    with ThreadPoolExecutor() as pool:
        (python,) = set(pool.map(lambda spec: interpreter(spec, lines.append), ["2.21.0"] * 3))
    assert version_in(python) == "2.21.0"
    assert sum(line.startswith("Installing") for line in lines) == 1
    assert interpreter("2.21.0", silent) == python


def test_a_minor_release_is_its_latest_patch(index):
    for version in ("2.16.1", "2.16.2", "2.17.0"):
        wheel(index, version)
    assert version_in(interpreter("2.16", print)) == "2.16.2"


def test_a_numpy_that_tensorflow_cannot_import_is_passed_over(index):
    wheel(index, "2.22.0", requires="Requires-Dist: numpy>=1.26\n")
    for version in ("2.5.5", "2.6.0"):
        wheel(index, version, name="numpy", code='__version__ = "any"')
    site = next(interpreter("2.22.0", print).parent.parent.glob("lib/*/site-packages"))
    assert [each.name for each in site.glob("numpy-*")] == ["numpy-2.5.5.dist-info"]


@pytest.mark.parametrize(("release", "newest"), [((2, 21), "3.13"), ((2, 22), "3.14"), (None, "3.14")])
def test_a_target_runs_on_our_own_python_where_it_has_wheels(monkeypatch, release, newest):
    monkeypatch.setattr(sys, "version_info", SimpleNamespace(minor=14))
    pythons = pythons_of(release)
    monkeypatch.undo()
    assert pythons[0] == newest


@pytest.mark.parametrize("spec", ["2.99.0", "2.99", "2.20"])
def test_a_release_that_does_not_exist(index, spec):
    wheel(index, "2.19.0"), wheel(index, "2.21.0")
    with pytest.raises(BadInput, match=f"no TensorFlow {spec} in"):
        interpreter(spec, print)


def test_a_python_that_cannot_be_had_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("grapfuzz.targets.environments._search_path", lambda: str(tmp_path))
    monkeypatch.setenv("UV_PYTHON_INSTALL_DIR", str(tmp_path))
    with pytest.raises(Fault, match=r"(?s)1\.13\.1 needs Python 3\.7\..*pyenv install 3\.7"):
        interpreter("1.13.1", print)


def test_a_wheel_is_known_by_its_content(tmp_path):
    folder = tmp_path / "my builds #1"
    first = interpreter(str(wheel(folder, "2.23.0", code="__version__ = 'first'")), print)
    path = wheel(folder, "2.23.0", code="__version__ = 'second'")
    second = interpreter(str(path), print)
    assert (version_in(first), version_in(second)) == ("first", "second")
    assert interpreter(str(path), silent) == second


def test_nightly_is_refreshed_after_a_day_and_yesterdays_stays_usable(index):
    wheel(index, "2.23.0.dev1", name="tf_nightly")
    old = interpreter("nightly", print)
    wheel(index, "2.23.0.dev2", name="tf_nightly")
    assert interpreter("nightly", silent) == old
    os.utime(old.parents[2] / "current", (0, 0), follow_symlinks=False)
    assert version_in(interpreter("nightly", print)) == "2.23.0.dev2"
    assert version_in(old) == "2.23.0.dev1"


def test_few_dated_nightlies_are_kept_and_no_release_makes_room_for_them(index, tmp_path):
    wheel(index, "2.21.0")
    release = interpreter("2.21.0", print)
    for day in range(1, 7):
        wheel(index, f"2.23.0.dev{day}", name="tf_nightly")
        assert version_in(interpreter(f"2.23.0-dev{day}", print)) == f"2.23.0.dev{day}"
        interpreter("2.23.0.dev1", silent)
    kept = sorted(each.name for each in tmp_path.glob("cache/grapfuzz/targets/passing/*"))
    assert kept == [f"2.23.0.dev{day}" for day in (1, 4, 5, 6)]
    assert interpreter("2.21.0", silent, is_passing=True) == release
    with pytest.raises(BadInput, match=r"no tf-nightly 2\.23\.0\.dev9 in"):
        interpreter("2.23.0.dev9", print)


def test_the_index_is_listed_oldest_first(index, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    monkeypatch.setenv("PIP_INDEX_URL", index.as_uri())
    with pytest.raises(Fault, match="cannot list the versions of tf-nightly"):
        nightlies()
    for version in ("2.9.0", "2.10.0", "2.11.0rc1", "2.21.0", "2.22.0"):
        wheel(index, version)
    for version in ("2.23.0.dev10", "2.22.0.dev9"):
        wheel(index, version, name="tf_nightly")
    assert list(map(str, releases_between(Version("2.9.0"), Version("2.22.0")))) == ["2.10.0", "2.21.0"]
    assert list(map(str, nightlies())) == ["2.22.0.dev9", "2.23.0.dev10"]


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [({"requires": "Requires-Dist: absent\n"}, "absent"), ({"code": "raise OSError('no AVX')"}, "no AVX")],
)
def test_a_failed_build_says_why_and_leaves_nothing(flaw, cause, tmp_path):
    path = wheel(tmp_path, "2.23.0", **flaw)
    for _ in range(2):
        with pytest.raises(Fault, match=cause):
            interpreter(str(path), print)
    assert not list(tmp_path.glob("cache/grapfuzz/targets/*/env-*"))


def test_two_tensorflows_in_one_environment_are_noticed(tmp_path):
    python = interpreter(str(wheel(tmp_path, "2.21.0", name="tensorflow_cpu")), print)
    assert distributions_in(python) == ["tensorflow_cpu 2.21.0"]
    second = wheel(tmp_path, "2.22.0", code="raise ImportError('undefined symbol')")
    subprocess.run([uv.find_uv_bin(), "pip", "install", "-q", "--python", python, second], check=True)
    done = subprocess.run(
        [sys.executable, "-m", "grapfuzz", "doctor", "--target", python], capture_output=True
    )
    assert b"tensorflow 2.22.0 and tensorflow_cpu 2.21.0 have written over each other" in done.stderr
    assert (done.returncode, b"undefined symbol" in done.stderr) == (3, True)


def test_the_cause_of_a_failed_import_is_kept_before_tensorflows_advice(tmp_path):
    python = interpreter(str(wheel(tmp_path, "2.22.0")), print)
    (package,) = python.parents[1].glob("lib/*/site-packages/tensorflow/__init__.py")
    package.write_text("raise ImportError('libfoo.so: no such file\\n\\nFailed to load.\\nSee our site.')")
    with pytest.raises(Fault, match=r"cannot import TensorFlow: ImportError: libfoo"), Lab(python) as lab:
        _ = lab.target


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the import runs to its end")
def test_an_import_ends_with_its_driver(tmp_path):
    python = interpreter(str(wheel(tmp_path, "2.22.0")), print)
    (package,) = python.parents[1].glob("lib/*/site-packages/tensorflow/__init__.py")
    os.mkfifo(begun := tmp_path / "begun")
    package.write_text(f"import time; open({str(begun)!r}, 'w').close(); time.sleep(600)")
    with contextlib.closing(
        ForkServer(python, tmp_path, 0, threading.Event(), onednn=False, dumps=None)
    ) as server:
        begun.read_text()
        server._control.close(), server._socket.close()
        assert server._process.wait(60) == -signal.SIGIO
