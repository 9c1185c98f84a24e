"""A known bug needs no reduction: its entry in the catalogue has a reduced case."""

from dataclasses import replace

from msgspec import structs

from grapfuzz.corpus.target import missing_from
from grapfuzz.findings.catalogue import Entry
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import is_seen_at_work, switch_of
from grapfuzz.triage.confirm import confirmed
from grapfuzz.triage.harm import Harm
from grapfuzz.triage.locating import locate
from grapfuzz.triage.naming import Named, cure_of_compiled, harm_in
from grapfuzz.triage.rates import reproduced
from grapfuzz.triage.symptom import Symptom


def reproduce(lab: Lab, entry: Entry) -> Finding | None:
    """The finding that the entry's case gives on this TensorFlow, if it gives one."""
    runs = Runs(lab, entry.case())
    if missing_from(lab.target, runs.case):
        return None
    seen = harm_in(runs, entry.kind)
    if not isinstance(seen, Divergence):
        return None
    node = locate(runs, seen, Harm.of(seen.kind)).node.name if runs.case.settings.xla else ""
    symptom = (reproduced(runs, Symptom.of(seen)) if runs.case.settings.xla else None) or Symptom.of(seen)
    named = Named(runs, symptom, entry.cause, (entry.cause.guilty,), node=node)
    if runs.case.settings.xla:
        named = replace(named, cure=cure_of_compiled(runs, Harm.of(seen.kind), entry.cause.guilty))
    switch = switch_of(entry.cause, runs)
    # With its switch off another rewrite may step in, and do the same harm.
    if (
        len(named.cure) == 1
        and symptom.shown_by(runs.without([switch]))
        and not is_seen_at_work(runs, switch)
    ):
        return None
    finding = confirmed(named, is_shipped=True)
    if not isinstance(finding, Finding):
        return None
    return structs.replace(finding, id=entry.id, signature=entry.bug.name)
