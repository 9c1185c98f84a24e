"""A finding's regression tests, for TensorFlow's own suites."""

import re

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.script import Bug, Script
from grapfuzz.corpus.script.cpp.tests import Culprit, cpp_test
from grapfuzz.corpus.script.regression import has_failed, python_test
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.finding import Tests
from grapfuzz.triage.naming import Named
from grapfuzz.triage.needs import COSTLY


def regression_tests(named: Named, case: Case, bug: Bug, script: Script, hlo: str) -> Tests:
    lab, name = named.runs.lab, name_of_test(named.cause)
    python = python_test(script, name, lab.homes)
    fails = has_failed(*lab.run_script(python, onednn=case.settings.onednn))
    culprit = Culprit(name, named.cause.guilty, not case.settings.xla and _acts_alone(named, case), hlo)
    return Tests(python, fails, cpp_test(case, lab.target, bug, culprit, lab.protos))


def name_of_test(cause: Cause) -> str:
    words = " ".join((cause.rewrite or cause.makes or cause.op or cause.guilty, *cause.circumstances))
    return "".join(each[0].upper() + each[1:] for each in re.findall(r"[A-Za-z][A-Za-z0-9]*", words))


def _acts_alone(named: Named, case: Case) -> bool:
    """In one round, as a test calls the pass once."""
    once = replace(case.settings, rewriter=case.settings.rewriter | named.runs.optimizer.one_round)
    runs, guilty = named.runs.aside(replace(case, settings=once)), named.cause.guilty
    others = [
        each.name
        for each in runs.optimizer.active(case, runs.lab.target)
        if guilty not in (each.name, *each.stops_too)
    ]
    return named.kind not in COSTLY and named.experiment.shows(runs.without(others)) is True
