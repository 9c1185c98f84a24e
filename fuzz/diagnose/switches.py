"""What is overruled in one run of a script, as the optimizers' records spell it."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from grapfuzz.corpus.optimizers import OPTIMIZERS, grappler, xla
from grapfuzz.corpus.optimizers.grappler import GRAPPLER
from grapfuzz.corpus.optimizers.record import Optimizer
from grapfuzz.corpus.optimizers.xla import XLA
from grapfuzz.diagnose.outcome import Journal
from grapfuzz.oracles.lab.switches import Stub

_CLUSTER_FLAGS, _COMPILER_FLAGS = "TF_XLA_FLAGS", "XLA_FLAGS"


@dataclass(frozen=True)
class Workaround:
    """Lines for the user to paste, by where they must stand."""

    start: str = ""
    session: str = ""
    dataset: str = ""
    # What no line can do, in words.
    by_hand: str = ""

    def __str__(self) -> str:
        parts = (
            ("Right after `import tensorflow as tf`, before any op runs or any dataset is built", self.start),
            ("On the ConfigProto `config` that each Session gets", self.session),
            ("On each `dataset`, before it is read", self.dataset),
        )
        blocks = [f"# {place}:\n{lines}" for place, lines in parts if lines]
        return "\n".join([*blocks, f"# {self.by_hand}"] if self.by_hand else blocks)


@dataclass(frozen=True)
class Switches:
    # The optimizers that are wholly off, and the passes that are off in the others.
    stopped: frozenset[Optimizer] = frozenset()
    off: frozenset[tuple[Optimizer, str]] = frozenset()
    # These switch single rewrites off.
    stubs: tuple[Stub, ...] = ()
    workaround: Workaround = Workaround()
    has_onednn_off: bool = False

    def __str__(self) -> str:
        if self.stopped:
            return "optimizer off" if self == BASELINE else f"{min(each.title for each in self.stopped)} off"
        if names := [name for _, name in self.off]:
            return f"{names[0]} off" if len(names) == 1 else f"{len(names)} passes off"
        if self.has_onednn_off:
            return "oneDNN off"
        if self.stubs:
            return "some rewrites off"
        return "with the workaround" if str(self.workaround) else "as written"

    def orders(self) -> dict[str, Any]:
        """For the shim."""
        passes = [each.passes[name] for each, name in self.off if each is GRAPPLER]
        rewriter = {each.field: each.off for each in passes if not each.data}
        config: dict[str, Any] = {"graph_options": {"rewrite_options": rewriter}} if rewriter else {}
        data = {each.field: False for each in passes if each.data}
        if GRAPPLER in self.stopped:
            config = grappler.WHOLLY_OFF
            # The script may have asked for a pass by name.
            data = {each.field: False for each in GRAPPLER.pipeline if each.data} | grappler.DATA_WHOLLY_OFF
        compiles = XLA not in self.stopped and (XLA, xla.LOWERING) not in self.off
        return {
            "switches": {
                "config": config,
                "data": data,
                "stubs": self.stubs,
                "compiles": compiles,
                "must_compile": xla.MUST_COMPILE,
                "may_compile": xla.MAY_COMPILE,
            },
            "environment": {
                _CLUSTER_FLAGS: "{}" if compiles else f"{{}} {xla.NO_CLUSTERING}",
                _COMPILER_FLAGS: "{} " + xla.flags(sorted(name for each, name in self.off if each is XLA)),
                # Many scripts silence the log, in which a pass that fails says so.
                "TF_CPP_MIN_LOG_LEVEL": "0",
                **({"TF_ENABLE_ONEDNN_OPTS": "0"} if self.has_onednn_off else {}),
            },
            "workaround": asdict(self.workaround),
        }


AS_WRITTEN, BASELINE = Switches(), Switches(stopped=frozenset(OPTIMIZERS.values()))


def without(optimizer: Optimizer, names: Iterable[str] | None = None) -> Switches:
    """Without some of its passes, or else without all of it."""
    if names is None:
        return Switches(stopped=frozenset([optimizer]))
    return Switches(off=frozenset((optimizer, name) for name in names))


def asks_for_clusters(journal: Journal) -> bool:
    flag = xla.NO_CLUSTERING.partition("=")[0]
    levels = re.findall(rf"{flag}=(\S+)", journal.environment.get(_CLUSTER_FLAGS, ""))
    return journal.asks_for_clusters if levels[-1:] in ([], ["0"]) else levels[-1] != "-1"


def uses_xla(journal: Journal) -> bool:
    return journal.asks_to_compile or asks_for_clusters(journal)


def has_xla_devices(journal: Journal) -> bool:
    """What is placed on one is compiled in the baseline too."""
    return "enable_xla_devices" in journal.environment.get(_CLUSTER_FLAGS, "")
