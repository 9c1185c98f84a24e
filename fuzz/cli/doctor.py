"""`grapfuzz doctor`."""

import typer

from grapfuzz.cli import options
from grapfuzz.cli.output import print_json, results
from grapfuzz.corpus.grappler import GRAPPLER
from grapfuzz.coverage.blocks import block_map
from grapfuzz.engines import default_engine
from grapfuzz.oracles.drills import DRILLS
from grapfuzz.oracles.symbols import Unsupported


def doctor(target: options.Target = None, json: options.Json = False) -> None:
    """Show what can be measured on the target, and prove that a crash, a hang and a leak are detected."""
    with options.open_lab(target) as lab:
        found = lab.target
        try:
            coverage = f"{sum(total for _, total in block_map(found).by_pass(()).values()):,} blocks"
        except Unsupported as reason:
            coverage = f"no: {reason}"
        facts = {
            "TensorFlow": f"{found.version}, on Python {found.python}, {found.platform}",
            "devices": ", ".join(found.devices),
            "runtimes": ", ".join(found.runtimes),
            "ops": f"{len(found.ops):,}",
            "oneDNN": "on and off" if found.has_onednn else "no",
            "allocator bytes": "counted"
            if found.counts_bytes
            else "no: so no oom, and a leak only if it raises",
            "native coverage": coverage,
            "rewrite switches": f"{len(lab.switches.stubs)} of {len(GRAPPLER.rewrites)}"
            if lab.switches.stubs
            else f"none, so bugs are named by their pass: {lab.switches.absence}",
            "default engine": default_engine(),
        }
        proofs = {name: drill(lab) for name, drill in DRILLS.items()}
    if json:
        print_json({"target": facts, "detected": proofs})
    else:
        verdicts = {True: "detected", False: "NOT DETECTED", None: "cannot be measured here"}
        for name, text in (facts | {name: verdicts[proof] for name, proof in proofs.items()}).items():
            results.print(f"{name:<18}{text}")
    raise typer.Exit(3 if False in proofs.values() else 0)
