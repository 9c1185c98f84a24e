"""`grapfuzz corpus`. Its `add` takes a user's model, and so stands beside `check`."""

from pathlib import Path
from typing import Annotated

import typer

from grapfuzz.campaign.replay import prune_by_replay
from grapfuzz.cli import check, options
from grapfuzz.cli.output import errors, print_json, results
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.words import abridged
from grapfuzz.store import merging, pruning
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.store.progress import count_pairs
from grapfuzz.store.records import Card

app = typer.Typer(
    help="Manage the corpus: the stored cases that later runs replay and mutate.", no_args_is_help=True
)
app.command()(check.add)

_OPS_SHOWN = 6


@app.command("list")
def list_(out: options.Out = DEFAULT, json: options.Json = False) -> None:
    """List the cases of the corpus, each with the coverage that it contributes."""
    folder = Folder(out, create=False)
    entries = folder.cards()
    if json:
        rows = [
            {
                "path": str(folder.path_in_corpus(each.name)),
                "tensorflow": each.version or None,
                "nodes": each.size,
                "blocks": len(each.blocks),
                "pairs": count_pairs(each.pairs),
                "ops": _ops(each),
            }
            for each in entries
        ]
        print_json({"cases": len(rows), "entries": rows})
        return
    results.print(f"{'case':<27}{'TensorFlow':<20}{'nodes':>6}{'blocks':>8}{'pairs':>7}  ops", style="bold")
    for each in entries:
        results.print(
            f"{each.name:<27}{each.version or 'added':<20}{each.size:>6}{len(each.blocks):>8}"
            f"{count_pairs(each.pairs):>7}  {abridged(_ops(each), _OPS_SHOWN, ' ')}"
        )
    results.print(f"Cases: {len(entries):,}")


@app.command()
def prune(
    out: options.Out = DEFAULT,
    quick: Annotated[
        bool, typer.Option("--quick", help="Use each case's recorded coverage instead of running it again.")
    ] = False,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Rerun the corpus, and remove the cases that add no coverage. Cases that you added are kept."""
    folder = Folder(out, create=False)
    before = folder.corpus_size()
    if quick:
        pruning.prune(folder)
    else:
        options.built(target)
        prune_by_replay(folder, target, errors.print)
    if json:
        print_json({"before": before, "cases": folder.corpus_size()})
    else:
        results.print(f"Kept {folder.corpus_size():,} of {before:,} cases.")


@app.command()
def merge(
    shards: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="The output folders (shards) to merge.", show_default=False),
    ],
    expect: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Expect N shards, and report each one that is missing or unfinished as failed.",
        ),
    ] = None,
    out: options.Out = DEFAULT,
    json: options.Json = False,
) -> None:
    """Merge the findings, corpora and counts of other output folders into the --out folder."""
    opened = [Folder(path, create=False) for path in shards]
    folder = Folder(out)
    for shard in opened:
        if shard.path.samefile(out):
            raise BadInput(f"{out}: it is the folder to merge into, so it cannot be a shard too")
    merging.merge_all(folder, opened, expect)
    cases, findings = folder.corpus_size(), len(folder.findings())
    problems = folder.account().problems if folder.last_runs() else []
    for problem in problems:
        errors.print(problem)
    if json:
        print_json({"corpus": cases, "findings": findings, "problems": problems})
    else:
        results.print(f"Merged into {out}. Cases in the corpus: {cases:,}. Findings: {findings:,}.")


def _ops(card: Card) -> list[str]:
    return [op for op in card.ops if op not in ("Const", "Placeholder", "Identity")]
