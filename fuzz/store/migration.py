"""From format 1 to format 2, in which each finding's signature and folder are named after its cause.

Each step can be done twice, and the folder's version changes last, so a migration that is killed goes on.
Progress that has one build for both optimizers is converted whenever it is read.
"""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from grapfuzz.corpus.optimizers import GRAPPLER, XLA
from grapfuzz.coverage.attribution import XLA_PREFIX
from grapfuzz.findings.catalogue import entry_of
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.facts import Facts
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.format_1 import is_old, todays_signatures, unmapped
from grapfuzz.store.contributions import Contributions
from grapfuzz.store.files import Damaged, cannot_write, read_record, write_record
from grapfuzz.store.progress import Progress, Reached, count_pairs, optimizer_of_pair

# In progress that has one set of blocks for both optimizers.
_FIRST_OF_XLA = 1 << 17


class _Names(msgspec.Struct):
    signature: str
    # Release 435e230 noted the cause of an older finding here.
    measured: str = ""


def read_finding(path: Path) -> Finding:
    """Under today's signature, also if it lies in no folder that could be migrated."""
    finding = read_record(path, Finding)
    if not is_old(finding.signature):
        return finding
    measured = read_record(path, _Names).measured
    signatures = [measured] if measured else todays_signatures(finding.signature)
    facts = Facts(finding.case)
    triggered = (
        each
        for each in signatures
        if (entry := entry_of(each)) and any(map(facts.sites, entry.bug.hallmarks))
    )
    cause = Cause.parse(next(triggered, signatures[0])) if signatures else unmapped(finding.signature)
    return replace(
        finding, signature=cause.signature, rewrite=cause.rewrite or None, circumstances=cause.circumstances
    )


def read_progress(path: Path) -> Progress:
    progress = read_record(path, Progress)
    if progress.reached or not progress.version:
        return progress
    old = read_record(path, Reached)
    reached, paired = {}, set(map(optimizer_of_pair, progress.pairs))
    for name, is_xla in ((GRAPPLER.name, False), (XLA.name, True)):
        blocks = frozenset(each for each in old.blocks if (each >= _FIRST_OF_XLA) == is_xla)
        passes = {key: each for key, each in old.passes.items() if key.startswith(XLA_PREFIX) == is_xla}
        if passes or name in paired:
            reached[name] = replace(old, blocks=blocks, passes=passes)
    # Those samples also counted each rewrite as a pair. Scaled, their curve ends at the true figure.
    share = count_pairs(progress.pairs) / max(len(progress.pairs), 1)
    timeline = tuple(replace(each, pairs=round(each.pairs * share)) for each in progress.timeline)
    return replace(progress, reached=reached or {GRAPPLER.name: old}, timeline=timeline)


def migrate(folder: Path, contributions: Contributions) -> None:
    for record in sorted(folder.glob("findings/*/finding.json")):
        try:
            finding, old = read_finding(record), read_record(record, _Names).signature
        except Damaged:  # Whoever reads it next sets it aside, and keeps its case.
            continue
        if not is_old(old):
            continue
        cause, home = Cause.parse(finding.signature), record.parent
        # That release could store one cause under several signatures, each with a case and counts of its own.
        if home.with_name(cause.id).exists() and cause.id != home.name:
            cause = replace(cause, variant=unmapped(old).variant)
        contributions.rename(old, cause.signature)
        try:
            home = home.rename(home.with_name(cause.id))
        except OSError as error:
            raise cannot_write(home, error) from None
        write_record(home / record.name, replace(finding, id=cause.id, signature=cause.signature))
