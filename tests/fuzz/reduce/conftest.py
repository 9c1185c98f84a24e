import contextlib
import json

import pytest
from typer.testing import CliRunner

from grapfuzz.cli import app, options


@pytest.fixture
def grapfuzz(lab, tmp_path, monkeypatch):
    """Runs a command on the tests' shared Lab, and gives its exit status and its JSON."""
    monkeypatch.setattr(options, "open_lab", lambda _: contextlib.nullcontext(lab))
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        return done.exit_code, json.loads(done.stdout)

    return run
