"""Joining the folders of shards. To merge a folder a second time changes nothing."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from grapfuzz.findings.finding import Finding
from grapfuzz.reports.account import Run
from grapfuzz.reports.wording import scrubbed
from grapfuzz.store.contributions import CASES, SECONDS
from grapfuzz.store.folder import Folder
from grapfuzz.store.ledger import better_example, with_example_of
from grapfuzz.store.progress import Progress
from grapfuzz.store.pruning import level_off


def merge_all(folder: Folder, shards: Sequence[Folder], expected: int | None = None) -> None:
    """If so many shards are `expected`, one that is missing or has no whole run of its own has failed."""
    runs = [run for shard in shards for run in _runs_of(shard, must_be_fresh=expected is not None)]
    missing = Run(shard="a shard", failure="its folder is missing")
    for shard in shards:
        merge(folder, shard)
    folder.record_runs(*runs, *[missing] * ((expected or 0) - len(shards)))


def _runs_of(shard: Folder, *, must_be_fresh: bool) -> list[Run]:
    name, runs = scrubbed(shard.path.resolve().name), shard.last_runs()
    own = [replace(each, shard=name) for each in runs if not each.shard]
    if not must_be_fresh:
        return own or list(runs)
    stopped = "a signal ended it before its time"
    return [replace(each, failure=each.failure or stopped) if each.stopped else each for each in own] or [
        Run(shard=name, failure="it has no run of its own, only what it was restored from")
    ]


def merge(folder: Folder, shard: Folder) -> None:
    findings, progress = shard.findings(), shard.progress()
    with folder.locked():
        news = folder.contributions.adopt(shard.contributions)
        for finding in findings:
            folder.update_finding(finding, partial(_joined, finding, news[finding.signature]), credit=False)
        count = folder.finding_count()
        folder.update_progress(partial(_summed, progress, news[CASES], news[SECONDS], count), credit=False)
        _join_corpus(folder, shard)
        folder.add_suspects(shard.each_suspect())
        for case, what in shard.kernel_bugs():
            folder.keep_kernel_bug(case, what)
        for case, why in shard.inconclusive():
            folder.keep_inconclusive(case, why)
        folder.damage.adopt(shard.damage)
        level_off(folder)


def _joined(theirs: Finding, sightings: int, ours: Finding) -> Finding:
    # A fix is no sighting: it stands unless the bug has been seen since.
    older, newer = sorted((ours, theirs), key=lambda each: (each.last_seen, each.fixed))
    better = newer if older.fixed else better_example(newer, older)
    return replace(
        with_example_of(better, newer),
        count=max(ours.count + sightings, theirs.count),
        first_seen=min(ours.first_seen, theirs.first_seen),
        releases=older.releases | newer.releases,
        turn=newer.turn or older.turn,
    )


def _summed(theirs: Progress, cases: int, seconds: int, findings: int, ours: Progress) -> Progress:
    covered = ours.with_coverage_of(theirs)
    is_counted = not (cases or seconds) and ours.cases >= theirs.cases
    if is_counted and (covered.reached, covered.pairs) == (ours.reached, ours.pairs):
        return ours
    summed = replace(
        covered,
        cases=max(ours.cases + cases, theirs.cases),
        seconds=max(ours.seconds + seconds, theirs.seconds),
        timeline=ours.timeline or theirs.timeline,
    )
    return summed.sampled(findings)


def _join_corpus(folder: Folder, shard: Folder) -> None:
    for entry in shard.corpus():
        ours = folder.entry(entry.name)
        # Two shards may each have recorded a part of what one case reaches.
        both = replace(entry, blocks=entry.blocks | (ours or entry).blocks)
        if both != ours:
            folder.add_to_corpus(both)
