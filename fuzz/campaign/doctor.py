"""What a campaign can measure on a target."""

from grapfuzz.corpus.optimizers.grappler import GRAPPLER
from grapfuzz.coverage.blocks import block_map
from grapfuzz.engines import default_engine
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.lab.symbols import Unsupported


def facts_of(lab: Lab) -> dict[str, str]:
    found = lab.target
    try:
        coverage = f"{sum(total for _, total in block_map(found).by_pass(()).values()):,} blocks"
    except Unsupported as reason:
        coverage = f"no: {reason}"
    return {
        "TensorFlow": f"{found.version}, on Python {found.python}, {found.platform}",
        "devices": ", ".join(found.devices),
        "runtimes": ", ".join(found.runtimes),
        "ops": f"{len(found.ops):,}",
        "oneDNN": "on and off" if found.has_onednn else "no",
        "allocator bytes": "counted" if found.counts_bytes else "no: so no oom, and a leak only if it raises",
        "native coverage": coverage,
        "rewrite switches": f"{len(lab.switches.stubs)} of {len(GRAPPLER.rewrites)}"
        if lab.switches.stubs
        else f"none, so bugs are named by their pass: {lab.switches.absence}",
        "default engine": default_engine(),
    }
