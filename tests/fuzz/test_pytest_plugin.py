import os
import re
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from sketch import Sketch

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.case.file import dumps
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.finding import Finding
from grapfuzz.store.folder import Folder

pytestmark = pytest.mark.tensorflow

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
PLUGIN = PROJECT["entry-points"]["pytest11"]["grapfuzz"]


def stack_of_half(port):
    """Grappler gets it wrong for the second half alone."""
    s, half = Sketch(), Type("float32", (2,))
    split = s.op("Split", s.const(0, "int32"), s.input([1, 2, 3, 4]), out=(half, half))
    ref = f"{split}:1" if port else split
    return s.case(s.op("Pack", ref, ref, out=Type("float32", (2, 2))))


def store(folder, name, case):
    now = datetime.now(UTC)
    texts = dict.fromkeys(("expected", "actual", "version", "python", "platform"), "")
    finding = Finding(
        id=name,
        signature=name,
        title=f"title of {name}",
        kind=Kind.WRONG_VALUE,
        guilty="arithmetic_optimizer",
        cure=("arithmetic_optimizer",),
        rewritten=(),
        case=case,
        first_seen=now,
        last_seen=now,
        **texts,
    )
    Folder(folder).update_finding(finding, lambda stored: stored)


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-v", "-p", PLUGIN, *arguments]
    alone = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=folder, env=alone, capture_output=True, text=True)


def outcomes(ended):
    return dict(re.findall(r"::(\S+) (PASSED|FAILED|XFAIL|SKIPPED|ERROR)", ended.stdout))


def test_cases_and_findings_are_regression_tests(tmp_path):
    for name, port in (("new", 1), ("mended", 0), ("listed", 1), ("listed-but-mended", 0)):
        store(tmp_path / "out", name, stack_of_half(port))
    (tmp_path / "cases").mkdir()
    named = "remapper-gone"
    for name in ("sound", named):
        (tmp_path / "cases" / f"{name}.json").write_text(dumps(stack_of_half(0)))
    (tmp_path / "cases" / "damaged.json").write_text('{"format": 1')
    listed = ("listed", "listed-but-mended", "remapper | Gone")
    (tmp_path / "known.toml").write_text("".join(f'[[bug]]\nsignature = "{each}"\n' for each in listed))
    (tmp_path / "pytest.ini").write_text("[pytest]\ngrapfuzz_cases = out\ngrapfuzz_known = known.toml\n")
    ended = run_pytest(tmp_path, "--grapfuzz-cases=cases")
    assert outcomes(ended) == {
        "new": "FAILED",
        "mended": "PASSED",
        "listed": "XFAIL",
        "listed-but-mended": "FAILED",
        "sound": "PASSED",
        named: "FAILED",
        "damaged": "FAILED",
    }
    assert "title of new" in ended.stdout
    assert ended.stdout.count("[XPASS(strict)]") >= 2


@pytest.mark.slow
def test_the_shipped_list_excuses_no_case_and_the_users_own_does(tmp_path):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "stacks.json").write_text(dumps(stack_of_half(1)))
    assert outcomes(run_pytest(tmp_path, "--grapfuzz-cases=cases")) == {"stacks": "FAILED"}
    signature = "arithmetic_optimizer | ReplacePackWithTileReshape | later output"
    (tmp_path / "known.toml").write_text(f'[[bug]]\nsignature = "{signature}"\n')
    ended = run_pytest(tmp_path, "--grapfuzz-cases=cases", "--grapfuzz-known=known.toml")
    assert outcomes(ended) == {"stacks": "XFAIL"}


@pytest.mark.slow
def test_nothing_is_collected_or_imported_unless_asked(tmp_path):
    (tmp_path / "case.json").write_text(dumps(stack_of_half(1)))
    (tmp_path / "test_own.py").write_text(
        "import sys\ndef test_own(): assert 'grapfuzz.corpus' not in sys.modules"
    )
    assert outcomes(run_pytest(tmp_path)) == {"test_own": "PASSED"}


@pytest.mark.slow
def test_the_ini_key_gives_way_to_named_tests(tmp_path):
    store(tmp_path / "out", "new", stack_of_half(1))
    (tmp_path / "test_own.py").write_text("def test_own(): pass")
    (tmp_path / "pytest.ini").write_text("[pytest]\ngrapfuzz_cases = out\n")
    assert outcomes(run_pytest(tmp_path, "test_own.py")) == {"test_own": "PASSED"}


@pytest.mark.slow
def test_a_missing_folder_is_a_usage_error(tmp_path):
    ended = run_pytest(tmp_path, "--grapfuzz-cases=nowhere")
    assert ended.returncode == 4
    assert "nowhere: there is no such" in ended.stderr


@pytest.mark.slow
def test_a_test_turns_green_with_its_pass_off(tmp_path):
    store(tmp_path / "out", "new", stack_of_half(1))
    (tmp_path / "case.json").write_text(dumps(stack_of_half(1)))
    (tmp_path / "test_own.py").write_text(
        "import grapfuzz, pathlib\nfrom grapfuzz.corpus.case.file import read_case\n"
        "def test_own(): grapfuzz.assert_equivalent(read_case(pathlib.Path('case.json')))"
    )
    ended = run_pytest(tmp_path, "--grapfuzz-cases=out", "--grapfuzz-without=arithmetic_optimizer")
    assert outcomes(ended) == {"new": "PASSED", "test_own": "PASSED"}
