"""From a builder to a case: what is fetched, and how the graph is called."""

from collections.abc import Sequence

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Step, edits
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder, Value
from grapfuzz.generators.building.kernels import needs_onednn
from grapfuzz.generators.features import memory


def finish(b: Builder, results: Sequence[Value] = (), effects: tuple[str, ...] = ()) -> Case:
    """The case that fetches these results, and all else that nothing reads."""
    return edits.renumber(assembled(b, results, effects))


def assembled(b: Builder, results: Sequence[Value] = (), effects: tuple[str, ...] = ()) -> Case:
    """As `finish`, but its nodes keep the names that the builder gave them."""
    draft, wanted = b.draft, {each.ref: each for each in (*results, *b.sinks())}
    fetched = [_fetched(b, each) for each in wanted.values()]
    graph = b.graph(fetched or [b.identity(b.input("float32", ()))])
    case = edits.prune(
        Case(replace(graph, effects=effects), tuple(draft.feeds), draft.variables, draft.datasets)
    )
    schedule = _schedule(b, case)
    is_concurrent = draft.concurrent or any(step.action == "race" for step in schedule)
    has_threads = b.choices.chance(weights.THREADS_WHEN_CONCURRENT if is_concurrent else weights.THREADS)
    settings = replace(draft.settings, threads=4 if has_threads else draft.settings.threads)
    if b.target.has_onednn and needs_onednn(case):
        settings = replace(settings, onednn=True)
    return replace(case, schedule=schedule, settings=settings)


def _fetched(b: Builder, value: Value) -> Value:
    """Most rewrites spare a fetched node, so most results go through an Identity."""
    value = b.attempt(lambda: memory.summarized(b, value)) or value
    node = b.nodes[value.node]
    may_be_direct = node.inputs and node.op != "Switch"
    if may_be_direct and (
        node.op == "Identity" or b.choices.chance(0.5 if value in b.kept else weights.FETCH_DIRECTLY)
    ):
        return value
    with b.on("CPU:0" if "XLA" in b.home and value.dtype not in b.dtypes_for("Identity") else ""):
        return b.identity(value)


def _schedule(b: Builder, case: Case) -> tuple[Step, ...]:
    sets = range(len(case.feeds))
    steps = [Step("call", feeds) for feeds in sets]
    has_state = bool(case.variables or case.datasets)
    if case.datasets and b.choices.chance(weights.DRAIN):
        epoch = [Step("drain"), Step("restart")]
        steps = [*epoch * b.choices.weighted(weights.EPOCHS), *steps]
    if b.draft.may_fail:
        steps += [Step("call"), *([Step("restart"), Step("call")] if has_state else [])]
    elif b.choices.chance(0.6 if has_state else weights.CALL_AGAIN):
        steps.append(Step("call"))
    if b.choices.chance(weights.RACE):
        steps += [Step("race"), *([Step("restart")] if has_state else []), Step("call")]
    return tuple(steps)
