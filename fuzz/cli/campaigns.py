"""What `run` and `compare` share: they conduct a campaign, and print what came of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from grapfuzz.campaign.launch import Request, Result, launch
from grapfuzz.cli.display import display, summarize
from grapfuzz.cli.output import as_json, conclude, errors, print_json
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import load_known
from grapfuzz.store.folder import Folder


def conduct(request: Request, out: Path, known: Sequence[Path], *, no_known: bool, json: bool) -> NoReturn:
    setup, known_bugs = request.setup(), load_known(known, shipped=not no_known)
    folder = Folder(out)
    with display(folder) as audience:
        result = launch(request, setup, folder, known_bugs, audience)
    # `compare` asks only what broke. `run` also lists the old bugs that it has come across.
    findings = [each for each in result.findings if request.grows_corpus or _has_broken(each)]
    if json:
        print_json(_fields(result, findings, folder) | _comparison_fields(result, folder))
    else:
        summarize(result.tally, result.run, findings, folder)
    if problem := result.run.problem:
        errors.print(f"grapfuzz: {problem}")
    conclude(findings, strict=request.strict, is_sure=not problem)


def _has_broken(finding: Finding) -> bool:
    """If the base cannot say, the lists of known bugs do."""
    return not finding.inherited and (finding.is_regression or not finding.known)


def _fields(result: Result, findings: list[Finding], folder: Folder) -> dict[str, Any]:
    tally, stages = result.tally, result.tally.by_stage()
    cpu_seconds, triage_seconds = sum(stages.values()), sum(stages[each] for each in stages if each.is_triage)
    return {
        "cases": tally.cases,
        "valid": tally.valid,
        "seconds": round(tally.seconds, 1),
        "cpu_seconds": round(cpu_seconds, 1),
        "triage_share": round(triage_seconds / max(cpu_seconds, 1), 3),
        "stages": {stage.value: round(seconds, 1) for stage, seconds in stages.items()},
        "short_cut": msgspec.to_builtins(result.run.short_cut),
        "optimizer": result.run.optimizer,
        "seed": result.run.seed,
        "tensorflow": tally.version,
        "untriaged": tally.untriaged,
        "untriaged_serious": tally.untriaged_serious,
        "inconclusive": tally.inconclusive.total(),
        "dismissed": dict(tally.inconclusive),
        "kernel_bugs": tally.kernel_bugs,
        "faults": tally.faults.total(),
        "damaged": folder.account().damaged,
        "problem": result.run.problem or None,
        "findings": [
            as_json(each, folder.path) | {"found_after": round(each.found_after, 1)} for each in findings
        ],
    }


def _comparison_fields(result: Result, folder: Folder) -> dict[str, Any]:
    if (comparison := result.tally.comparison) is None:
        return {}
    fixes = [as_json(each, folder.path) | {"found_after": 0.0} for each in comparison.fixes]
    return dict(msgspec.to_builtins(comparison.record()), fixes=fixes)
