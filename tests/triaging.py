"""Triage, as far as a test wants it."""

from grapfuzz.findings.finding import Finding
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.naming import name_anew
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.sorting import Context
from grapfuzz.triage.write_up import write_up

# As in a campaign, no entry of the catalogue needs a reduction.
LISTED = Context(stands_in=lambda _: True)


def finding_of(lab, suspect, context=None, budget=None, **options):
    outcome = triage(lab, suspect, context or Context(), budget or Budget(), **options)
    assert outcome.bug, outcome.rest.unjudged
    finding = write_up(outcome.bug)
    assert isinstance(finding, Finding) and not finding.caveat, finding
    return finding


def cause_of(runs, kind):
    named = name_anew(runs, kind)
    return named and named.cause
