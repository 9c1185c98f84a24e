"""`grapfuzz corpus`. Its `add` takes a user's model, and so stands beside `check`."""

import contextlib
import math
from pathlib import Path
from typing import Annotated

import typer

from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import Batch, Setup
from grapfuzz.cli import check, options
from grapfuzz.cli.output import errors, print_json, results
from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.store import merging, pruning
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.store.records import Entry

app = typer.Typer(help="Keep the cases that an output folder fuzzes from.", no_args_is_help=True)
app.command()(check.add)

_OPS_SHOWN = 6


@app.command("list")
def list_(out: options.Out = DEFAULT, json: options.Json = False) -> None:
    """Show each case, and the coverage that it is kept for."""
    folder = Folder(out, create=False)
    entries = list(folder.corpus())
    if json:
        rows = [
            {
                "path": str(folder.path_in_corpus(each)),
                "tensorflow": each.version or None,
                "nodes": each.case.size,
                "blocks": len(each.blocks),
                "pairs": len(each.pairs),
                "ops": _ops(each),
            }
            for each in entries
        ]
        print_json({"cases": len(rows), "entries": rows})
        return
    results.print(f"{'case':<27}{'TensorFlow':<20}{'nodes':>6}{'blocks':>8}{'pairs':>7}  ops", style="bold")
    for each in entries:
        ops = _ops(each)
        results.print(
            f"{each.name:<27}{each.version or 'added':<20}{each.case.size:>6}{len(each.blocks):>8}"
            f"{len(each.pairs):>7}  {' '.join(ops[:_OPS_SHOWN])}{' ...' * (len(ops) > _OPS_SHOWN)}"
        )
    results.print(f"Cases: {len(entries):,}")


@app.command()
def prune(
    out: options.Out = DEFAULT,
    quick: Annotated[
        bool, typer.Option("--quick", help="Run nothing: go by the coverage that the entries have on record.")
    ] = False,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Keep few cases with the same coverage, by running them again. Cases that you added all stay."""
    folder = Folder(out, create=False)
    before = folder.corpus_size()
    if quick:
        pruning.prune(folder)
    else:
        options.built(target)
        _prune_by_replay(folder, target)
    if json:
        print_json({"before": before, "cases": folder.corpus_size()})
    else:
        results.print(f"Kept {folder.corpus_size():,} of {before:,} cases.")


@app.command()
def merge(
    shards: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Output folders to read.", show_default=False)
    ],
    out: options.Out = DEFAULT,
    json: options.Json = False,
) -> None:
    """Join the findings, corpora and counts of other output folders into this one."""
    opened = [Folder(path, create=False) for path in shards]
    folder = Folder(out)
    for shard in opened:
        if shard.path.samefile(out):
            raise BadInput(f"{out}: it is the folder to merge into, so it cannot be a shard too")
    for shard in opened:
        merging.merge(folder, shard)
    cases, findings = folder.corpus_size(), len(folder.findings())
    if json:
        print_json({"corpus": cases, "findings": findings})
    else:
        results.print(f"Merged into {out}. Cases in the corpus: {cases:,}. Findings: {findings:,}.")


def _ops(entry: Entry) -> list[str]:
    return sorted({node.op for node in entry.case.walk()} - {"Const", "Placeholder", "Identity"})


def _prune_by_replay(folder: Folder, target: str | None) -> None:
    """A breakpoint fires once, so a replay shows only what each case adds to those before it.

    A second replay, backwards, drops the early cases that the later ones have made needless.
    """
    stored = [each for each in folder.corpus() if not each.is_users]
    kept = sorted(stored, key=lambda each: (-len(each.pairs), each.case.size))
    for _ in range(2 if stored else 0):
        kept = _adding_coverage(kept, target)[::-1]
    kept = pruning.cover(kept)
    for entry in kept:
        folder.add_to_corpus(entry)
    if kept:
        version, build = kept[0].version, kept[0].build
        replaced = (
            each for each in stored if each.build == build or pruning.is_outdated(each, version, build)
        )
        pruning.keep_only(folder, kept, among=replaced)


def _adding_coverage(entries: list[Entry], target: str | None) -> list[Entry]:
    errors.print(f"Replaying {len(entries):,} cases...")
    kept = []
    with contextlib.closing(Job(Setup(0, "random", target=target), 0)) as job:
        for entry in entries:
            harvest = job.fuzz(Batch(0, 1, math.inf, (), (entry.case,)))
            if harvest.faults:
                raise Fault(f"{entry.name} cannot be replayed, so nothing is pruned:\n{harvest.faults[0]}")
            kept += harvest.entries
    return kept
