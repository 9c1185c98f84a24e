"""What a campaign can measure on a target."""

from grapfuzz.corpus.optimizers import GRAPPLER, XLA
from grapfuzz.corpus.optimizers.record import Optimizer
from grapfuzz.coverage.blocks import block_map
from grapfuzz.engines import DEFAULT_ENGINE, has_atheris
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.lab.symbols import Unsupported


def facts_of(lab: Lab, distributions: list[str]) -> dict[str, str]:
    found = lab.target
    return {
        "TensorFlow": f"{found.version}, on Python {found.python}, {found.platform}",
        "installed as": " and ".join(distributions) or "no wheel",
        "devices": ", ".join(found.devices),
        "runtimes": ", ".join(found.runtimes),
        "ops": f"{len(found.ops):,}",
        "oneDNN": "can be switched on and off" if found.has_onednn else "no",
        "allocator bytes": "counted"
        if found.counts_bytes
        else (
            "not counted, so memory blow-ups are not detected, and "
            "a leak is detected only if it raises an error"
        ),
        "native coverage": _coverage(lab, GRAPPLER),
        "rewrite switches": _switches(lab, GRAPPLER),
        "XLA": "available" if found.has_xla else "not available, so --optimizer xla cannot be used",
        **(
            {"XLA coverage": _coverage(lab, XLA), "XLA switches": _switches(lab, XLA)}
            if found.has_xla
            else {}
        ),
        "default engine": DEFAULT_ENGINE,
        "Atheris": "available" if has_atheris() else "not available, so --engine atheris cannot be used",
    }


def _coverage(lab: Lab, optimizer: Optimizer) -> str:
    try:
        return f"{len(block_map(lab.target, optimizer)):,} blocks"
    except Unsupported as reason:
        return f"not available: {reason}"


def _switches(lab: Lab, optimizer: Optimizer) -> str:
    if count := len(lab.switches.stubs.keys() & optimizer.rewrites):
        return f"{count} of {len(optimizer.rewrites)}"
    reason = lab.switches.absence or "no switch passes its self-test"
    return f"none, so bugs are named by their pass: {reason}"
