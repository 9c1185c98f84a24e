"""Findings as SARIF 2.1.0, for code scanning: one rule for each kind, one result for each live finding."""

import hashlib
import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.finding import Finding
from grapfuzz.reports.wording import MEANINGS, comparison, ranked, scrubbed, status

_HELP = "Run the finding's repro.py to see it. Its issue.md names the pass and gives a workaround."


def sarif_json(findings: Sequence[Finding], *, strict: bool) -> str:
    run = {
        "tool": {
            "driver": {"name": "grapfuzz", "version": version("grapfuzz"), "rules": list(map(_rule, Kind))}
        },
        "results": [_result(each, strict) for each in ranked(findings) if not each.fixed],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2)


def _rule(kind: Kind) -> dict[str, Any]:
    return {
        "id": kind.value,
        "shortDescription": {"text": f"Grappler: {kind.value}"},
        "fullDescription": {"text": MEANINGS[kind]},
        "help": {"text": _HELP},
        "defaultConfiguration": {"level": "error" if kind.serious else "note"},
    }


def _result(finding: Finding, strict: bool) -> dict[str, Any]:
    # The signature names the root cause, so it holds across seeds, shards and releases.
    fingerprint = hashlib.sha256(finding.signature.encode()).hexdigest()[:32]
    # In a message, "[text](target)" is a link, and a lone brace starts a placeholder.
    text = f"{scrubbed(finding.title)}\n{comparison(finding)}".replace("](", "] (")
    location = {
        "artifactLocation": {"uri": f"findings/{quote(finding.id, safe='')}/repro.py"},
        "region": {"startLine": 1},
    }
    is_accepted = status(finding) != "new"
    return {
        "ruleId": finding.kind.value,
        "ruleIndex": finding.kind.rank,
        "level": "error" if finding.fails(strict=strict) else "warning" if finding.kind.serious else "note",
        "message": {"text": text.replace("{", "{{").replace("}", "}}")},
        "locations": [{"physicalLocation": location}],
        # GitHub reads the first key alone.
        "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint}:1", "signature/v1": fingerprint},
        "occurrenceCount": max(finding.count, 1),
        "suppressions": [{"kind": "external", "justification": status(finding)}] if is_accepted else [],
        "properties": {"pass": finding.guilty, "tensorflow": finding.version},
    }
