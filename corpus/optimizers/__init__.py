"""One record for each optimizer: its passes, its rewrites and their switches.

The rest of grapfuzz takes passes and switches from these records. A case's settings say which optimizer
judges it, and a `Side` says which of that optimizer's passes and rewrites are off in one run.
"""

from grapfuzz.corpus.case import Case, Settings
from grapfuzz.corpus.optimizers.grappler import GRAPPLER
from grapfuzz.corpus.optimizers.record import Optimizer, Side
from grapfuzz.corpus.optimizers.xla import XLA

__all__ = ["GRAPPLER", "OPTIMIZERS", "XLA", "optimizer_of", "settings_on"]

OPTIMIZERS = {each.name: each for each in (GRAPPLER, XLA)}


def optimizer_of(case: Case) -> Optimizer:
    return XLA if case.settings.xla else GRAPPLER


def settings_on(side: Side, case: Case) -> Settings:
    """With the side's passes off. Its rewrites have no setting."""
    optimizer = optimizer_of(case)
    off = side.off & optimizer.passes.keys()
    return optimizer.switched_off(case.settings, sorted(off)) if side.optimized and off else case.settings
