"""Nothing that a command or a CI script prints of a user's text is obeyed by a terminal or a CI runner."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from grapfuzz.cli import main
from grapfuzz.cli.output import details, errors
from grapfuzz.corpus.words import as_text
from grapfuzz.store.folder import Folder

CI = Path(__file__).parents[3] / "ci"
NAME = "a\n::error::b\r ::warning::c##[error]##vso[d]\x1b[2J[bold]"
SHOWN = r"a\n::error::b\r ::warning::c#\x23[error]#\x23vso[d]\x1b[2J[bold]"
OBEYED = re.compile(r"^\s*::|##\w*\[|[\r\x1b]", re.MULTILINE)


@pytest.fixture
def grapfuzz(monkeypatch, capsys, tmp_path):
    def grapfuzz(*arguments):
        monkeypatch.setattr(sys, "argv", ["grapfuzz", *arguments])
        with pytest.raises(SystemExit):
            main()
        printed = "".join(capsys.readouterr())
        assert not OBEYED.search(printed)
        return printed

    monkeypatch.chdir(tmp_path)
    return grapfuzz


@given(st.lists(st.sampled_from([*":#[ \t\n\r\x0b\x1b\x85\u2028a", "::", "##", "vso"])).map("".join))
def test_no_text_is_obeyed_and_none_is_spelled_out_twice(text):
    assert not OBEYED.search(as_text(text))
    assert as_text(as_text(text)) == as_text(text)


@pytest.mark.parametrize(
    "command",
    ["check", "reduce", "diagnose", "report", "coverage", "corpus merge", "corpus list --out", "run --known"],
)
def test_an_error_shows_a_name_on_one_line(grapfuzz, command):
    assert SHOWN in grapfuzz(*command.split(), NAME)


def test_a_result_a_warning_and_a_finding_show_a_name_on_one_line(grapfuzz, finding, tmp_path):
    Folder(tmp_path / NAME)
    (tmp_path / NAME / "progress.json").write_text("torn")
    printed = grapfuzz("report", NAME)
    assert printed.count(SHOWN) == printed.count("error::b") >= 3
    assert details(replace(finding, title=NAME, actual=NAME), Path(NAME)).plain.count(SHOWN) == 3


def test_a_log_keeps_its_lines(capsys):
    errors.print("a\nb failed:\nfirst\n::error::second")
    assert capsys.readouterr().err == "a\\nb failed:\nfirst\n\\x3a:error::second\n"


def test_a_printed_report_means_the_same_to_its_parser(grapfuzz, finding, tmp_path):
    text = "b\n::error::c ##[error]"
    odd = replace(finding, actual=text, title=text, signature="remapper | ##[error]")
    Folder(tmp_path / "out").update_finding(odd, lambda stored: stored)
    junit, sarif, known, *others = (
        grapfuzz("report", "out", "--format", each)
        for each in ("junit", "sarif", "known", "markdown", "issue")
    )
    assert text in ElementTree.fromstring(junit).find(".//failure").text
    assert json.loads(sarif)["runs"][0]["results"]
    assert odd.signature in str(tomllib.loads(known))
    assert all("error::c" in each for each in others)


@pytest.mark.parametrize(
    ("command", "variable"),
    [
        ("store.sh save", "OUT"),
        ("store.sh restore", "STORE"),
        ("pull-request.sh", "BASE_REF"),
        ("weekly.sh", "REPORTS"),
    ],
)
def test_a_ci_script_shows_a_name_on_one_line(tmp_path, command, variable):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "file").touch()
    script, *arguments = command.split()
    variables = {"GRAPFUZZ_STORE": ".", f"GRAPFUZZ_{variable}": f"file/{NAME}"}
    if variable == "REPORTS":  # A folder in the place of a report cannot be removed.
        (tmp_path / NAME / "junit.xml").mkdir(parents=True)
        variables["GRAPFUZZ_REPORTS"] = NAME
    done = subprocess.run(
        [CI / script, *arguments], cwd=tmp_path, env=os.environ | variables, capture_output=True
    )
    printed = (done.stdout + done.stderr).decode()
    assert (done.returncode > 1, "error::b" in printed, OBEYED.search(printed)) == (True, True, None)
