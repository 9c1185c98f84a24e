"""What is asked about a model: against which optimizer, and with which passes off."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.checking.locating import is_model
from grapfuzz.checking.side_options import with_side_options
from grapfuzz.corpus.analysis.inlining import without_calls
from grapfuzz.corpus.analysis.state import needs_a_session
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.case import XlaMode
from grapfuzz.corpus.case.edits import on_one_cpu
from grapfuzz.corpus.errors import BadInput, near_miss
from grapfuzz.corpus.op_traits import PLUMBING, asks_for_xla
from grapfuzz.corpus.optimizers import GRAPPLER, OPTIMIZERS, XLA
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.corpus.target import Target


@dataclass(frozen=True)
class Question:
    # Empty for whichever the program itself runs under.
    optimizer: str = ""
    without: frozenset[str] = frozenset()

    @staticmethod
    def of(optimizer: str | None, without: Iterable[str]) -> "Question":
        """From a user's words. A pass may also go by the name of its option, as in a workaround."""
        chosen = (optimizer or "").strip().lower()
        if chosen and chosen not in OPTIMIZERS:
            raise BadInput(f"there is no optimizer {optimizer!r}: choose {' or '.join(OPTIMIZERS)}")
        names = {each.field: each.name for each in GRAPPLER.pipeline}
        names |= {name: name for each in OPTIMIZERS.values() for name in each.passes}
        words = [word.strip().lower() for each in without for word in each.split(",")]
        for word in (each for each in words if each not in names):
            hint = near_miss(word, names) or "use the name of a pass as a finding shows it"
            raise BadInput(f"there is no pass {word!r}: {hint}")
        for word in (each for each in words if not can_be_switched_off(names[each])):
            raise BadInput(
                f"TensorFlow has no option that switches {word} off, so no program runs without it"
            )
        return Question(chosen, frozenset(names[each] for each in words))

    def switched_off(self, case: Case) -> Case:
        """Grappler and XLA each have a `constant_folding`. The name stands for both."""
        optimizer = XLA if case.settings.xla else GRAPPLER
        names = sorted(self.without & optimizer.passes.keys())
        return replace(case, settings=optimizer.switched_off(case.settings, names))

    def cases(self, case: Case, target: Target) -> Iterator[Case]:
        """The case once for each optimizer that it is to be judged against."""
        for mode in self._modes(case):
            if mode and not target.has_xla:
                raise BadInput(f"TensorFlow {target.version} cannot compile with XLA")
            runtime = "function" if mode == "compile" else case.settings.runtime
            each = replace(case, settings=replace(case.settings, xla=mode, runtime=runtime))
            if not mode and target.data_fields and is_model(case):
                each = with_side_options(each)
            yield self.switched_off(on_one_cpu(each) if mode and mode != case.settings.xla else each)

    def _modes(self, case: Case) -> list[XlaMode]:
        own = case.settings.xla
        whole: XlaMode = "cluster" if own == "cluster" or needs_a_session(case) else "compile"
        if self.optimizer:
            return [whole if self.optimizer == XLA.name else ""]
        if own == "compile" or not is_model(case):
            return [own]
        modes: list[XlaMode] = []
        if any(each.startswith("XLA") for each in case.devices):
            modes.append(whole)
        elif own or any(map(asks_for_xla, case.walk())):
            modes.append(own or "calls")
        return [*modes, ""] if not modes or _has_uncompiled_ops(case) else modes


def can_be_switched_off(name: str) -> bool:
    """Whether a user can run a program without this pass."""
    return name != LOWERING and not (name in GRAPPLER.passes and GRAPPLER.passes[name].is_applied)


def _has_uncompiled_ops(case: Case) -> bool:
    return any(not (node.op in PLUMBING or asks_for_xla(node)) for node in without_calls(case.graph).nodes)
