"""What the commands print of a user's names, and make of what a user types."""

import sys

import pytest
import typer

from grapfuzz.cli import main
from grapfuzz.cli.options import duration
from grapfuzz.store.folder import Folder

ESCAPING = "a\x1b[2J\x9b\u202eb"
SPELLED_OUT = r"a\x1b[2J\x9b\u202eb"


@pytest.fixture
def grapfuzz(monkeypatch, capsys, tmp_path):
    def grapfuzz(*arguments):
        monkeypatch.setattr(sys, "argv", ["grapfuzz", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return grapfuzz


@pytest.mark.parametrize(
    "command",
    ["check", "reduce", "diagnose", "report", "coverage", "corpus add", "corpus merge", "run --known"],
)
def test_a_name_with_an_escape_character_is_shown_as_text(grapfuzz, command):
    status, shown = grapfuzz(*command.split(), ESCAPING)
    assert (status, SPELLED_OUT in shown, ESCAPING in shown) == (2, True, False)


@pytest.mark.parametrize("name", ["run[1]", "[bold]*?", "-a b", "é{0}%s", ESCAPING, "latin\udce9"])
def test_any_folder_name_works(grapfuzz, tmp_path, name):
    Folder(tmp_path / name).update_progress(lambda stored: stored)
    (tmp_path / name / "progress.json").write_text("torn")
    assert grapfuzz("corpus", "merge", f"--out={name}2", "--expect=1", "--", name)[0] == 0
    assert grapfuzz("report", f"--into={name}3", "--exit-code", "--", f"{name}2")[0] == 3
    assert "progress.json" in (tmp_path / f"{name}3" / "summary.md").read_text()


def test_a_duration_is_never_guessed():
    assert duration("1h30m") == duration("90M") == duration("5400") == 5400
    with pytest.raises(typer.BadParameter):
        duration("1h30")
