from datetime import UTC, datetime

import pytest
import reference

from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.finding import Finding
from grapfuzz.store.folder import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "out")


@pytest.fixture(scope="session")
def cases():
    """Distinct ones, the smallest first."""
    return sorted(map(reference.load, reference.LIVE), key=lambda case: len(list(case.walk())))


@pytest.fixture
def finding(cases):
    seen = datetime(2020, 1, 2, tzinfo=UTC)
    return Finding(
        id="pack",
        signature="arithmetic_optimizer | Packer",
        kind=Kind.WRONG_VALUE,
        title="A wrong value",
        guilty="arithmetic_optimizer",
        cure=("arithmetic_optimizer",),
        rewritten=(),
        expected="1",
        actual="2",
        case=cases[-1],
        script="the large one",
        version="2.22.0",
        python="3.11",
        platform="Linux",
        releases={"2.22.0": "shows"},
        first_seen=seen,
        last_seen=seen,
    )
