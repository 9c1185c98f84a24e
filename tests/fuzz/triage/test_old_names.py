"""The rule of release 6c7e054 gives the cases that it named the names that it gave them."""

import pytest

from grapfuzz.corpus.case.file import read_case
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.findings.known import CASES, id_of
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.old_names import old_signature
from grapfuzz.triage.symptom import Symptom

NAMED = [
    (entry, name)
    for entry in catalogue()
    for name in entry.bug.cases
    if name in entry.old_ids and name.startswith(("wrong-value", "lost-effect", "error"))
]


@pytest.mark.parametrize(("entry", "name"), NAMED[::4], ids=[name for _, name in NAMED[::4]])
def test_a_case_gets_the_id_that_its_file_has(lab, entry, name):
    runs = Runs(lab, read_case(CASES / f"{name}.json"))
    divergence = judge(runs).divergences[0]
    assert id_of(old_signature(runs, Symptom.of(divergence), divergence, [entry.cause.guilty])) == name
