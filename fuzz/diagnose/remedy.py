"""The lines that a user can paste to be rid of a symptom, tried on the script as they are printed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from grapfuzz.corpus.case import Case, Graph, Runtime, Settings
from grapfuzz.corpus.optimizers.grappler import PASSES, WHOLLY_OFF
from grapfuzz.corpus.optimizers.xla import LOWERING, XLA
from grapfuzz.corpus.script import workaround
from grapfuzz.corpus.script.options import REWRITES, rewriter_lines, set_options
from grapfuzz.corpus.target import Target
from grapfuzz.diagnose.outcome import Journal
from grapfuzz.diagnose.search import Cure
from grapfuzz.diagnose.switches import Switches, Workaround, asks_for_clusters
from grapfuzz.diagnose.symptoms import Symptom

_MAIN_SWITCH = WHOLLY_OFF["graph_options"]["rewrite_options"]


@dataclass(frozen=True)
class Remedy:
    workaround: Workaround
    # Whether the script did right with it. None if no run of the script could show that.
    is_verified: bool | None
    # The script also does right with oneDNN off.
    needs_onednn: bool = False


def remedy(
    cures: Sequence[Cure],
    runtimes: Collection[str],
    symptom: Symptom | None,
    journal: Journal,
    target: Target,
) -> Remedy:
    """The narrowest that works. `runtimes` are those of the calls that are known to go wrong."""
    candidates = [_workaround(cures, each, journal, target) for each in _places(runtimes, journal)]
    if symptom is None:
        return Remedy(candidates[0], None)
    # For a race that would take another few dozen runs.
    is_worth_a_run = symptom.is_certain and any(each.optimizer is not XLA for each in cures)
    needs_onednn = is_worth_a_run and symptom.is_cured_by(Switches(has_onednn_off=True))
    for each in candidates:
        stopped = frozenset([XLA] if each.by_hand else [])
        if symptom.is_cured_by(Switches(stopped, workaround=each)):
            return Remedy(each, True, needs_onednn)
    return Remedy(candidates[0], False, needs_onednn)


def _places(runtimes: Collection[str], journal: Journal) -> Iterator[set[str]]:
    """Where Grappler's options may have to be set: for the guilty calls, and then for all."""
    used = {"session"} if journal.has_sessions else set()
    used |= {"function"} if journal.has_functions or not used else set()
    yield {"session" if each == "session" else "function" for each in runtimes} or used
    yield used


def _workaround(cures: Sequence[Cure], places: set[str], journal: Journal, target: Target) -> Workaround:
    def lines(runtime: Runtime, passes: Sequence[str], xla: bool = False) -> list[str]:
        alike = Case(Graph((), ()), settings=Settings(runtime=runtime, xla="compile" if xla else ""))
        # Our own comments say where in a whole script they stand.
        return [each for each in workaround(alike, target, passes).splitlines() if not each.startswith("#")]

    start, session, dataset, by_hand = list[str](), list[str](), list[str](), ""
    for cure in cures:
        if cure.optimizer is XLA and set(cure.passes) <= {LOWERING}:
            by_hand = _without_xla(journal)
        elif cure.optimizer is XLA:
            start += lines("function", cure.passes, xla=True)
        elif cure.passes:
            on_graphs = [each for each in cure.passes if not PASSES[each].data]
            start += lines("function", on_graphs) if "function" in places else []
            session += lines("session", on_graphs) if "session" in places else []
            dataset += lines("function", [each for each in cure.passes if PASSES[each].data])
        else:
            start += [set_options(_MAIN_SWITCH)] if "function" in places else []
            session += [REWRITES, *rewriter_lines(_MAIN_SWITCH)] if "session" in places else []
    return Workaround("\n".join(start), "\n".join(session), "\n".join(dataset), by_hand)


def _without_xla(journal: Journal) -> str:
    ways = (
        journal.asks_to_compile and "pass jit_compile=False to the tf.function, or to Keras's compile",
        asks_for_clusters(journal) and "use no auto-clustering and no jit_scope",
    )
    return f"Do without XLA: {'; and '.join(each for each in ways if each)}."
