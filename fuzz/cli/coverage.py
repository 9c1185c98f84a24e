"""`grapfuzz coverage`."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

import typer

from grapfuzz.cli import options
from grapfuzz.cli.output import errors, print_json, results
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers import OPTIMIZERS, XLA
from grapfuzz.corpus.optimizers.record import Optimizer
from grapfuzz.corpus.target import Target
from grapfuzz.coverage.attribution import XLA_PREFIX
from grapfuzz.coverage.blocks import BlockMap, block_map
from grapfuzz.coverage.registry import Unswept, left_by_the_sweep
from grapfuzz.oracles.lab.symbols import Unsupported
from grapfuzz.reports.figures import CoverageTable
from grapfuzz.store.folder import DEFAULT, Folder
from grapfuzz.store.page import coverage_table
from grapfuzz.store.progress import Progress, count_pairs

# By name: covered and total blocks.
Counts = Mapping[str, tuple[int, int]]

_BAR = 20
_FUNCTIONS_SHOWN = 15


def coverage(
    path: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="The output folder, as an alternative to --out.")
    ] = None,
    out: options.Out = DEFAULT,
    pass_name: Annotated[
        str | None,
        typer.Option("--pass", metavar="NAME", help="Show the coverage of each function of this pass."),
    ] = None,
    rewrites: Annotated[
        bool,
        typer.Option(
            "--rewrites",
            help="List each rewrite with the hazards that it has not been tested with. "
            "A hazard is a circumstance that rewrites tend to overlook, such as a control edge.",
        ),
    ] = False,
    optimizer: Annotated[
        options.Optimizer | None,
        typer.Option(
            case_sensitive=False,
            help="The optimizer whose coverage to show.",
            show_default="grappler, or xla if only XLA was fuzzed",
        ),
    ] = None,
    target: options.Target = None,
    json: options.Json = False,
) -> None:
    """Show how much of an optimizer the runs on a folder have reached, and what they have not."""
    if path and out not in (path, DEFAULT):
        raise BadInput(f"two folders are given, {path} and --out {out}: leave one out")
    path = path or out
    folder = Folder(path, create=False)
    progress = folder.progress()
    asked = [OPTIMIZERS[optimizer.value]] if optimizer else OPTIMIZERS.values()
    parts = ((each, progress.of(each.name)) for each in asked)
    chosen, progress = next(
        ((each, part) for each, part in parts if part.passes or part.pairs), (XLA, Progress())
    )
    table = coverage_table(progress)
    if table is None:
        command = f"grapfuzz run --optimizer {optimizer.value}" if optimizer else "grapfuzz run"
        raise BadInput(f"{path}: it holds no coverage yet: `{command}` records it")
    if pass_name and chosen is XLA:
        pass_name = XLA_PREFIX + pass_name.removeprefix(XLA_PREFIX)
    passes, functions = progress.passes, dict[str, Counts]()
    with options.open_lab(target) if passes or chosen is XLA else contextlib.nullcontext() as lab:
        build = lab.target if lab else None
    unswept = left_by_the_sweep(build, table.pairs) if build and chosen is XLA else Unswept()
    if pass_name is not None and pass_name not in passes:
        raise BadInput(f"--pass takes one of {', '.join(sorted(passes)) or 'none here'}; not {pass_name!r}")
    if passes and build:
        try:
            blocks = _map_of(progress, build, chosen)
            passes = blocks.by_pass(progress.blocks)
            for name in [pass_name] if pass_name else passes:
                functions[name] = blocks.by_function(progress.blocks, name)
        except Unsupported as reason:
            if pass_name:
                raise BadInput(f"cannot name the functions: {reason}") from None
            errors.print(f"Functions are left out: {reason}")
    unreached = sorted(
        (
            (total, name, owner)
            for owner, counts in functions.items()
            for name, (covered, total) in counts.items()
            if not covered
        ),
        reverse=True,
    )
    if json:
        print_json(
            {
                "tensorflow": progress.version,
                "optimizer": chosen.name,
                "cases": progress.cases,
                "passes": _as_json(passes),
                "functions": _as_json(functions[pass_name]) if pass_name else {},
                "rewrites": {name: sorted(hazards) for name, hazards in table.pairs.items()},
                "blocks": len(progress.blocks),
                "pairs": count_pairs(progress.pairs),
                "unreached": {
                    "passes": [name for name, (covered, _) in passes.items() if not covered],
                    "functions": [
                        {"name": name, "pass": owner, "total": total} for total, name, owner in unreached
                    ],
                    "hazards": _unmet(table),
                    "ops": unswept.ops,
                    "dtypes": unswept.dtypes,
                },
            }
        )
    elif pass_name:
        _show_counts(f"Basic blocks of {pass_name} covered in all runs, by function", functions[pass_name])
    else:
        results.print(str(folder.totals()))
        results.print(f"This is the coverage of {chosen.title}, over all runs on the folder.")
        _show_counts(
            "Basic blocks covered, by pass", {name: counts for name, counts in passes.items() if counts[0]}
        )
        _show_rewrites(table, count_pairs(progress.pairs), each=rewrites)
        _show_list("Passes never reached", (name for name, (covered, _) in passes.items() if not covered))
        _show_list("Hazards that no rewrite was tested with", _unmet(table))
        _show_list("Ops that XLA supports and no case compiled", unswept.ops)
        _show_dtypes(unswept.dtypes, each=rewrites)
        if unreached:
            results.print(f"\nFunctions never reached: {len(unreached):,}. The largest:", style="bold")
            for total, name, owner in unreached[:_FUNCTIONS_SHOWN]:
                results.print(f"{total:>7,}  {name} ({owner})")


def _map_of(progress: Progress, build: Target, optimizer: Optimizer) -> BlockMap:
    blocks = block_map(build, optimizer)
    if blocks.key != progress.build:
        raise Unsupported(
            f"the coverage is from another build. Pass the TensorFlow {progress.version} that was fuzzed "
            "as --target"
        )
    return blocks


def _unmet(table: CoverageTable) -> list[str]:
    return [name for name in table.hazards if not any(name in met for met in table.pairs.values())]


def _as_json(counts: Counts) -> dict[str, dict[str, int]]:
    return {name: {"covered": covered, "total": total} for name, (covered, total) in counts.items()}


def _show_counts(title: str, counts: Counts) -> None:
    if counts:
        results.print(f"\n{title}", style="bold")
        in_all = sum(covered for covered, _ in counts.values()), sum(total for _, total in counts.values())
        for name, (covered, total) in (*counts.items(), ("all of these", in_all)):
            bar = "#" * round(_BAR * covered / total)
            results.print(f"{covered:>7,} of {total:>7,} {covered / total:>5.0%} {bar:.<{_BAR}} {name}")


def _show_rewrites(table: CoverageTable, pairs: int, *, each: bool) -> None:
    results.print(
        f"\nRewrites fired: {len(table.pairs):,}. Pairs of a rewrite and a hazard tried: "
        f"{pairs:,} of {len(table.pairs) * len(table.hazards):,}.",
        style="bold",
    )
    results.print("A hazard is a circumstance that rewrites tend to overlook, such as a control edge.")
    for name, met in table.pairs.items() if each else ():
        unmet = ", ".join(hazard for hazard in table.hazards if hazard not in met)
        results.print(f"{len(met):>7} {name:<32} not yet tested with: {unmet or '-'}")


def _show_dtypes(left: Mapping[str, list[str]], *, each: bool) -> None:
    if each:
        _show_list(
            "Dtypes that XLA supports and no case compiled",
            (f"{op} ({', '.join(names)})" for op, names in left.items()),
        )
    elif left:
        results.print(
            f"\nOps with a supported dtype that no case compiled: {len(left):,}. --rewrites lists them.",
            style="bold",
        )


def _show_list(title: str, names: Iterable[str]) -> None:
    if text := ", ".join(names):
        results.print(f"\n{title}", style="bold")
        results.print(text)
