"""Put taps on a case's edges, and play its baseline while they watch or disturb what passes."""

import contextlib
import math
import pickle
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from msgspec.structs import replace

from grapfuzz.corpus.case import (
    INEXACT,
    MOST_DRAINED,
    VALUE_DTYPES,
    Case,
    Graph,
    Node,
    Ref,
    Settings,
    Tensor,
    Type,
    float_info,
    producer,
)
from grapfuzz.corpus.case.edits import map_bodies, map_nodes, on_one_cpu
from grapfuzz.corpus.op_traits import LOOPS, gives_reference
from grapfuzz.oracles.lab import Call, Limits
from grapfuzz.oracles.lab.lab import Lab, array_of, calls_of

# A probe plays the schedule once for each mode, and each passage through a tap is a call into Python.
_MODES_PER_LIMIT, _PASSAGES_PER_LIMIT = 4, 2000


@dataclass(frozen=True)
class Request:
    """What a tap is to do, beside noting the range of the floats that pass."""

    nudge: bool = False
    absolute: bool = False
    watch: bool = False
    # How many of the first values to hand back, and how many of the last.
    keep: int = 0
    keep_last: int = 0


# Given a node, the types of its inputs, and whether the edge is one of those or an output, by its number.
Plan = Callable[[Node, list[Type], bool, int], Request | None]
# Gives a value of each output that has at most so many elements.
Seeing = Callable[[Lab, Case, int, Limits], dict[Ref, Tensor]]


@dataclass(frozen=True)
class Tap:
    node: Node
    # The top-level node that is it or holds it; for a pipeline, the iterator.
    owner: str
    is_input: bool
    index: int
    dtype: str
    request: Request


@dataclass(frozen=True)
class Facts:
    """Of the undisturbed values. `special` is NaN, an infinity or a subnormal; sizes are of the others."""

    special: bool
    negative: bool
    largest: float
    smallest: float
    values: tuple[Tensor, ...] = ()


@dataclass(frozen=True)
class Trial:
    calls: tuple[Call, ...]
    # One for each tap. Those of a watching tap differ between trials if what passed it did.
    digests: tuple[int, ...]


@dataclass(frozen=True)
class Probe:
    taps: tuple[Tap, ...]
    facts: tuple[Facts, ...]
    trials: tuple[Trial, ...]


def probe(
    lab: Lab,
    case: Case,
    plan: Plan,
    modes: Sequence[str],
    limits: Limits,
    seed: int = 0,
    spared: Collection[str] = (),
) -> Probe | None:
    """`modes` are "plain", or "nudge" or "scrub" with an optional " up" or " down". None if it cannot run."""
    tapped, taps = _with_taps(case, plan, spared)
    reply = _play(lab, tapped, taps, modes, limits, seed=seed)
    if reply is None:
        return None
    trials = (Trial(calls_of(each["calls"]), tuple(each["digests"].values())) for each in reply["trials"])
    return Probe(tuple(taps), tuple(map(_facts, reply["facts"].values())), tuple(trials))


def values_seen(lab: Lab, case: Case, most_elements: int, limits: Limits) -> dict[Ref, Tensor]:
    """The first value that each small output takes on the baseline. Names must be unique across bodies."""
    seen = probe(lab, case, _on_small_outputs(Request(keep=1), most_elements), ["plain"], limits)
    pairs = zip(seen.taps, seen.facts, strict=True) if seen else ()
    return {tap.node.ref(tap.index): facts.values[0] for tap, facts in pairs if facts.values}


def last_values_seen(lab: Lab, case: Case, most_elements: int, limits: Limits) -> dict[Ref, Tensor]:
    """The last value that each takes before the baseline fails. A file has them, as the worker may die."""
    # Otherwise a loop's counter runs ahead of the round that fails.
    in_step = map_nodes(
        case,
        lambda node: (
            replace(node, attrs=node.attrs | {"parallel_iterations": 1})
            if node.op in (*LOOPS, "Enter")
            else node
        ),
    )
    tapped, taps = _with_taps(in_step, _on_small_outputs(Request(), most_elements))
    last = {}
    with lab.scratch_folder() as folder, open(f"{folder}/journal", "w+b") as journal:
        _play(lab, tapped, taps, ["plain"], limits, seed=0, journal=journal.name)
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                index, value = pickle.load(journal)
                last[index] = value
    return {
        taps[index].node.ref(taps[index].index): Tensor.of(array_of(each)) for index, each in last.items()
    }


def _on_small_outputs(request: Request, most_elements: int) -> Plan:
    def plan(node: Node, _: list[Type], is_input: bool, index: int) -> Request | None:
        if is_input or node.op == "Empty" or node.outputs[index].dtype == "string":
            return None
        size = math.prod(map(abs, node.outputs[index].shape or ()))
        return request if size <= most_elements else None

    return plan


def _with_taps(case: Case, plan: Plan, spared: Collection[str] = ()) -> tuple[Case, list[Tap]]:
    taps: list[Tap] = []
    case = on_one_cpu(case)
    tapped = replace(
        case,
        graph=_tapped(case.graph, plan, taps, owner=None, spared=spared),
        datasets={name: _tapped(each, plan, taps, owner=name) for name, each in case.datasets.items()},
        # A tap cannot be compiled, and the baseline of "calls" compiles nothing.
        settings=Settings(runtime="session", onednn=case.settings.onednn, xla="calls"),
    )
    return tapped, taps


def _play(lab: Lab, tapped: Case, taps: list[Tap], modes: Sequence[str], limits: Limits, **more: Any) -> Any:
    specs = {f"tap{index}": _spec(tap) for index, tap in enumerate(taps)}
    passages = len(taps) * len(modes) * len(tapped.schedule)
    limits = limits.times(1 + len(modes) / _MODES_PER_LIMIT + passages / _PASSAGES_PER_LIMIT)
    return lab.about(
        tapped, "probe", limits, taps=specs, modes=list(modes), most_drained=MOST_DRAINED, **more
    )


def _tapped(
    graph: Graph, plan: Plan, taps: list[Tap], owner: str | None, spared: Collection[str] = ()
) -> Graph:
    types = graph.types()
    references = {node.name for node in graph.nodes if gives_reference(node.op)}
    nodes: list[Node] = []
    moved: dict[Ref, Ref] = {}

    def through(ref: Ref, node: Node, inputs: list[Type], is_input: bool, index: int) -> Ref:
        type_ = (inputs if is_input else node.outputs)[index]
        # The edges that close a Switch-and-Merge loop, and those that are references, must stay as they are.
        is_fixed = (
            node.op.endswith(("NextIteration", "Merge", "Enter", "LoopCond")) or producer(ref) in references
        )
        request = None if is_fixed or type_.dtype not in VALUE_DTYPES else plan(node, inputs, is_input, index)
        if request is None:
            return ref
        token = f"tap{len(taps)}"
        taps.append(Tap(node, owner or node.name, is_input, index, type_.dtype, request))
        nodes.append(Node(f"probe/{token}", "PyFunc", (ref,), (type_,), {"token": token}))
        return nodes[-1].name

    for node in graph.nodes:
        inputs = [types[ref] for ref in node.inputs]
        if node.name in spared:
            nodes.append(node)
            continue
        refs = tuple(
            through(moved.get(ref, ref), node, inputs, True, index) for index, ref in enumerate(node.inputs)
        )
        with_bodies = map_bodies(node, lambda body, name=node.name: _tapped(body, plan, taps, owner or name))  # type: ignore[misc]
        nodes.append(replace(with_bodies, inputs=refs))
        for index in range(len(node.outputs)):
            moved[node.ref(index)] = through(node.ref(index), node, inputs, False, index)
    return replace(graph, nodes=tuple(nodes), results=tuple(moved.get(ref, ref) for ref in graph.results))


def _spec(tap: Tap) -> dict[str, Any]:
    eps = float(float_info(tap.dtype).eps) if tap.dtype in INEXACT else 0.0
    # Vectorized functions are off by a few ulps; the 16-bit types compute in float32 and round once.
    ulps = 2 if eps > 1e-4 else 8
    return asdict(tap.request) | {"eps": eps, "ulps": ulps if tap.request.nudge else 0}


def _facts(plain: dict[str, Any]) -> Facts:
    values = tuple(Tensor.of(array_of(each)) for each in plain.pop("values"))
    return Facts(**plain, values=values)
